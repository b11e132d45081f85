//! Converts stored checkpoints of versions 1 to 3 to the current version.

use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Result, Value, json};

use super::settings::DEFAULT_INTERVAL;
use crate::clock::add;

/// Returns any other version unchanged. Deserializing the result checks what is copied here.
pub(super) fn migrate_checkpoint(old: Value) -> Result<Value> {
    match old["version"].as_u64() {
        Some(1 | 2) => convert_to_version_4(convert_to_version_3(old)?),
        Some(3) => convert_to_version_4(old),
        _ => Ok(old),
    }
}

fn convert_to_version_3(old: Value) -> Result<Value> {
    let local_start = match (&old["onLocalClock"], &old["start"]["adopted"]) {
        (Value::Bool(true), _) => Some(Timestamp::deserialize(&old["settled"])?),
        (_, Value::Null) => Option::deserialize(&old["start"]["began"])?,
        _ => None,
    };
    // Without a local start, every position has a watermark, and so does a space that is joined.
    let start = match local_start {
        Some(time) => json!({"time": time, "estimates": {"local": time, "byDate": []}}),
        None => json!({"time": Timestamp::UNIX_EPOCH}),
    };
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

fn convert_to_version_4(mut old: Value) -> Result<Value> {
    let start_time = Timestamp::deserialize(&old["start"]["time"])?;
    let (start, start_time) = convert_start(start_time, &old["start"]["estimates"])?;
    let overlap = Duration::deserialize(&old["settings"]["overlap"])?;
    // `maxStart` was an upper bound on the start for one position.
    let convert = |old: &Value| -> Result<Value> {
        let mut position = Option::<Map<_, _>>::deserialize(old)?.unwrap_or_default();
        if let Some(max_start) = position.remove("maxStart") {
            let watermark = Timestamp::deserialize(max_start)?.min(start_time);
            position.entry("watermark").or_insert(json!(watermark));
        }
        Ok(position.into())
    };

    let mut entries = Map::deserialize(&old["conversations"]["entries"])?;
    for entry in entries.values_mut().filter_map(Value::as_object_mut) {
        let position = convert(entry.get("position").unwrap_or(&Value::Null))?;
        entry.insert("position".to_owned(), position);
    }
    // With `spaceDiscovery`, the query was the search for chats.
    let discovery = old["conversations"]["spaceDiscovery"].take();
    let (mut query, mut position) = (old["query"].take(), convert(&old["position"])?);
    let mut chat_search = Value::Null;
    if !discovery.is_null() && !query.is_null() {
        chat_search = json!({"completedWatermark": position["watermark"], "position": position});
        (query, position) = (Value::Null, json!({}));
    }

    let read_time = Option::<Timestamp>::deserialize;
    let (local, date) =
        (read_time(&discovery["clocks"]["local"])?, read_time(&discovery["clocks"]["date"])?);
    let min_list_time = read_time(&discovery["minWatermark"])?.map(|time| add(time, overlap));
    let list_time = local.zip(date).map(|(local, date)| local.min(date));
    let server_time = list_time.into_iter().chain(min_list_time).max();
    Ok(json!({
        "version": 4,
        "settings": old["settings"],
        "start": start,
        "lastPoll": old["lastPoll"],
        "query": query,
        "position": position,
        "conversations": {
            "entries": entries,
            "watchesAllSpaces": !discovery.is_null(),
            "lastCompleteList": {"serverTime": server_time, "date": date.or(server_time)},
            "chatSearch": chat_search,
            "pollCount": old["conversations"]["pollCount"],
            "wasOverlapRead": old["conversations"]["wasOverlapRead"],
        },
    }))
}

/// Returns the start and its time. `estimates` is set if the start of version 3 was not final.
fn convert_start(time: Timestamp, estimates: &Value) -> Result<(Value, Timestamp)> {
    if estimates.is_null() {
        return Ok((json!({"decided": time}), time));
    }
    if estimates["byDate"] == json!([]) {
        return Ok((json!({"local": time}), time));
    }
    // The local clock may yet have proved right, unless a message had contradicted it.
    let local = Timestamp::deserialize(&estimates["local"])?;
    let lower_bound = Option::<Timestamp>::deserialize(&estimates["lowerBound"])?;
    let time = if lower_bound.is_none_or(|bound| local >= bound) { time.min(local) } else { time };
    Ok((json!({"decided": time}), time))
}
