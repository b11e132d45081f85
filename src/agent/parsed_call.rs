//! Parses a model's arguments into typed values. No I/O.

use jiff::{Timestamp, tz::TimeZone};
use serde_json::Value;

use super::{
    arguments::{
        Arguments, PAGE_SIZE, build_type_error, describe_kind, flatten_arguments, get_item_kind,
        list_flat_arguments, list_values, normalize_fields, take_page_token,
    },
    paging::{PageRequest, PageToken},
    quoting::restore_invisible,
    target::{CONVERSATION_ID, CONVERSATION_IDS, NamedTarget, THREAD_ID, THREAD_IDS},
    time::TimeParser,
};
use crate::{
    error::{Error, Result, redact::sanitize_line},
    model::{Draft, MAX_MENTIONS, MessageId, MessageText, UserId, describe_invalid_email},
    tools::{
        Effect,
        declaration::{Argument, Declaration, Kind},
    },
};

pub(super) const MESSAGE_TEXT: &str = "messageText";

pub(super) struct ParsedCall {
    /// The arguments that need no lookup.
    pub values: Arguments,
    /// At most one, except in `mark_as_read`.
    pub targets: Vec<NamedTarget>,
    pub users: Vec<(Argument, Vec<UserName>)>,
    pub draft: Option<Draft>,
    pub page: PageRequest,
}

pub(super) enum UserName {
    /// An email address or an id.
    Identifier(String),
    Name(String),
}

impl ParsedCall {
    pub fn parse(tool: &Declaration, given: &Value, zone: &TimeZone) -> Result<Self> {
        let declared = list_flat_arguments(tool);
        let mut given = flatten_arguments(tool, given)?;
        let token = take_page_token(tool, &mut given);
        let token = token.as_deref().map(PageToken::decode).transpose()?;
        let now = token.and_then(|token| token.reference_time).unwrap_or_else(Timestamp::now);
        let times = TimeParser::new(now, zone);
        let mut values = normalize_fields(&declared, &given, &times)?;
        check_values(&declared, &values)?;

        // `pageSize` limits only the output. A request always asks for a full page.
        let size = values.remove(PAGE_SIZE).and_then(|size| size.as_u64());
        let query = Value::from(values.clone()).to_string();
        let page = PageRequest {
            token,
            size: size.map(|size| size as usize),
            reference_time: times.get_reference_time(),
            query_text: format!("{} {}", tool.name, sanitize_line(&query)),
            ..PageRequest::default()
        };

        let targets = take_targets(tool, &mut values)?;
        let mut users = Vec::new();
        for &argument in declared.iter().filter(|it| matches!(get_item_kind(it.kind), Kind::User)) {
            let texts = take_texts(&mut values, argument.name);
            let names = texts.into_iter().map(|text| parse_user(argument.name, text));
            users.push((argument, names.collect::<Result<_>>()?));
        }
        let draft = take_texts(&mut values, MESSAGE_TEXT).pop().map(parse_draft).transpose()?;
        Ok(Self { values, targets, users, draft, page })
    }
}

fn check_values(declared: &[Argument], values: &Arguments) -> Result<()> {
    for argument in declared {
        let value = values.get(argument.name);
        // A thread's id or link names its conversation too.
        let is_implied = argument.name == CONVERSATION_ID && values.contains_key(THREAD_ID);
        if argument.is_required && value.is_none() && !is_implied {
            let problem = format!("is required; it takes {}", describe_kind(argument.kind));
            return Err(Error::invalid(argument.name, problem));
        }
        if let (Kind::Message, Some(Value::String(text))) = (argument.kind, value)
            && text.parse::<MessageId>().is_err()
        {
            return Err(build_type_error(argument.name, argument.kind));
        }
    }
    // A model that gives one date for both means that day, and would be told that nothing matched.
    if values.contains_key("startTime") && values.get("startTime") == values.get("endTime") {
        let problem = "must be after startTime; a day means its start, so give the next day";
        return Err(Error::invalid("endTime", problem));
    }
    Ok(())
}

fn take_texts(values: &mut Arguments, name: &str) -> Vec<String> {
    let value = values.remove(name).unwrap_or_default();
    list_values(&value).iter().filter_map(Value::as_str).map(str::to_owned).collect()
}

fn take_targets(tool: &Declaration, values: &mut Arguments) -> Result<Vec<NamedTarget>> {
    let (conversation, thread) =
        (take_texts(values, CONVERSATION_ID).pop(), take_texts(values, THREAD_ID).pop());
    let Some(target) = NamedTarget::parse(conversation.as_deref(), thread.as_deref())? else {
        let conversations = take_texts(values, CONVERSATION_IDS);
        return NamedTarget::parse_all(&conversations, &take_texts(values, THREAD_IDS));
    };

    let takes_thread = tool.arguments.iter().any(|argument| argument.name == THREAD_ID);
    if target.has_thread() && !takes_thread && tool.effect != Effect::Read {
        let problem = "names a thread, but this changes a whole conversation; give `spaces/ID`";
        return Err(Error::invalid(CONVERSATION_ID, problem));
    }
    Ok(vec![target])
}

fn parse_user(argument: &str, text: String) -> Result<UserName> {
    if ["me", "you"].contains(&text.to_lowercase().as_str()) {
        Ok(UserName::Identifier("users/me".to_owned()))
    } else if text.parse::<UserId>().is_ok() {
        Ok(UserName::Identifier(text))
    } else if text.trim_start_matches('@').contains('@') {
        Err(Error::invalid(argument, describe_invalid_email(&text)))
    } else {
        Ok(UserName::Name(restore_invisible(&text)))
    }
}

fn parse_draft(text: String) -> Result<Draft> {
    let draft = Draft::parse(&MessageText::chat_markdown(text).to_string());
    if draft.list_names().count() > MAX_MENTIONS {
        return Err(Error::invalid(MESSAGE_TEXT, format!("has more than {MAX_MENTIONS} mentions")));
    }
    Ok(draft)
}
