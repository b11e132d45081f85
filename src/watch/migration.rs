//! Converts stored checkpoints of versions 1 and 2 to the current version.

use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Result, Value, json};

use super::{settings::DEFAULT_INTERVAL, start::Start};

/// Returns any other version unchanged. Deserializing the result checks what is copied here.
pub(super) fn migrate_checkpoint(old: Value) -> Result<Value> {
    if old["version"] != 1 && old["version"] != 2 {
        return Ok(old);
    }
    let local_start = match (&old["onLocalClock"], &old["start"]["adopted"]) {
        (Value::Bool(true), _) => Some(Timestamp::deserialize(&old["settled"])?),
        (_, Value::Null) => Option::deserialize(&old["start"]["began"])?,
        _ => None,
    };
    // Without a local start, every position has a watermark, and so does a space that is joined.
    let start =
        local_start.map_or(Start::from_server_time(Timestamp::UNIX_EPOCH), Start::from_local_time);
    let convert =
        |old: &Value| local_start.map_or_else(|| convert_position(old), |_| Ok(json!({})));

    let conversations = &old["conversations"];
    let mut entries = Map::new();
    for (id, entry) in conversations["entries"].as_object().into_iter().flatten() {
        let [is_due, is_lost] = ["isOwed", "isLost"].map(|key| entry[key] == true);
        let entry = json!({"position": convert(entry)?, "isDue": is_due, "isLost": is_lost});
        entries.insert(id.clone(), entry);
    }
    let joined_from = Option::<Timestamp>::deserialize(&conversations["joinedFrom"])?;
    let min_watermark = joined_from.filter(|_| local_start.is_none());
    let every = Some(Duration::deserialize(&old["every"])?).filter(|it| *it != DEFAULT_INTERVAL);
    Ok(json!({
        "version": 3,
        "settings": {"every": every, "overlap": old["overlap"]},
        "start": start,
        "lastPoll": old.get("polledAt").map(|time| json!({"time": time, "requestCount": 1})),
        "query": conversations.is_null().then(|| Map::deserialize(&old["query"])).transpose()?,
        "position": if conversations.is_null() { convert(&old)? } else { json!({}) },
        "conversations": {
            "entries": entries,
            "spaceDiscovery": joined_from.map(|_| json!({"minWatermark": min_watermark})),
            "pollCount": conversations["pollsSinceTurn"].as_u64().unwrap_or_default(),
            "wasOverlapRead": false,
        },
    }))
}

fn convert_position(old: &Value) -> Result<Value> {
    let settled = Timestamp::deserialize(&old["settled"])?;
    let mut seen = Map::deserialize(&old["seen"])?;
    // Every message before this time and id was yielded. So was that one, if `seen` is empty.
    let through = Option::<(Timestamp, String)>::deserialize(&old["summary"]["through"])?;
    let Some((time, id)) = through.filter(|(time, _)| *time >= settled) else {
        return Ok(json!({"watermark": settled, "seen": seen}));
    };
    if seen.is_empty() {
        seen.insert(id.clone(), json!(time));
    }
    Ok(json!({"watermark": time, "seen": seen, "firstId": id}))
}
