//! Parses command-line times and formats timestamps, in the system time zone.

use jiff::{
    Span, Timestamp, ZonedDateTime,
    civil::{Date, DateTime},
    tz::TimeZone,
};

/// Parses `2h`, `3 days`, `yesterday`, `2026-12-01`, `2026-12-01 14:30` or RFC 3339.
pub fn parse_time(text: &str) -> Result<Timestamp, String> {
    let expected =
        "expected a time such as 2h, \"3 days\", yesterday, 2026-12-01 or 2026-12-01T09:00:00Z";
    let text = text.trim();
    if let Ok(exact) =
        text.parse().or_else(|_| text.parse::<ZonedDateTime>().map(|time| time.timestamp()))
    {
        return Ok(exact);
    }

    // `09:00:00` would be read as nine hours ago, and `1M` as a minute.
    if (text.contains(':') && text.parse::<Span>().is_ok())
        || text.ends_with('M')
        || text.contains('[')
    {
        return Err(expected.to_owned());
    }

    let (text, now) = (text.to_lowercase(), ZonedDateTime::now());
    let local = match text.as_str() {
        "today" => now.start_of_day(),
        "yesterday" => now.yesterday().and_then(|day| day.start_of_day()),
        _ => text
            .parse::<DateTime>()
            .and_then(|time| time.to_zoned_datetime(TimeZone::system()))
            .or_else(|_| now.checked_sub(text.parse::<Span>()?.abs())),
    };
    local.map(|time| time.timestamp()).map_err(|_| expected.to_owned())
}

/// Like [`parse_time`], but a date, `today` or `yesterday` means the end of that day.
pub fn parse_end_time(text: &str) -> Result<Timestamp, String> {
    let time = parse_time(text)?;
    let text = text.trim().to_lowercase();
    let is_date = text.parse::<Date>().is_ok() && !text.contains(['t', ' ']);
    if !is_date && text != "today" && text != "yesterday" {
        return Ok(time);
    }
    let next_day = time.to_zoned_datetime(TimeZone::system()).tomorrow();
    let end = next_day.and_then(|day| day.start_of_day()).map_err(|error| error.to_string())?;
    Ok(end.timestamp())
}

pub fn format_time(time: Option<Timestamp>) -> String {
    time.map_or_else(
        || "(no time)".to_owned(),
        |time| time.to_zoned_datetime(TimeZone::system()).strftime("%F %R").to_string(),
    )
}
