//! Times as models write them. No I/O.

use std::sync::OnceLock;

use jiff::{
    Span, Timestamp, ZonedDateTime,
    civil::{DateTime, Time},
    tz::TimeZone,
};

pub(super) struct TimeParser {
    now: ZonedDateTime,
    /// Set once a relative time has been parsed.
    reference_time: OnceLock<Timestamp>,
}

impl TimeParser {
    pub fn new(now: Timestamp, zone: &TimeZone) -> Self {
        // A page token stores whole seconds.
        let now = Timestamp::from_second(now.as_second()).unwrap_or(now);
        Self { now: now.to_zoned_datetime(zone.clone()), reference_time: OnceLock::new() }
    }

    /// The value of "now", if a result has depended on it.
    pub fn get_reference_time(&self) -> Option<Timestamp> {
        self.reference_time.get().copied()
    }

    pub fn parse(&self, text: &str) -> Option<Timestamp> {
        if let Ok(time) = text.parse() {
            return Some(time);
        }
        // A named zone must not be read as the toolkit's own.
        if let Ok(time) = text.parse::<DateTime>()
            && !text.contains('[')
        {
            return self.now.time_zone().to_timestamp(time).ok();
        }
        let time = self.parse_relative(text)?;
        self.reference_time.get_or_init(|| self.now.timestamp());
        Some(time.timestamp())
    }

    fn parse_relative(&self, text: &str) -> Option<ZonedDateTime> {
        let lowercase = text.to_lowercase();
        if let Some(span) = lowercase.strip_suffix(" ago") {
            // `1M` could be a month, and `09:00:00` a time of day.
            if text.contains("M ") || text.contains(':') {
                return None;
            }
            let span = span.trim().parse::<Span>().ok().filter(|span| !span.is_negative())?;
            let time = self.now.checked_sub(span).ok()?;
            let has_only_days =
                span.get_hours() == 0 && span.get_minutes() == 0 && span.get_seconds() == 0;
            return if has_only_days { time.start_of_day().ok() } else { Some(time) };
        }

        let (day, time_of_day) = lowercase.split_once(' ').unwrap_or((&lowercase, ""));
        let day = match day {
            "now" if time_of_day.is_empty() => return Some(self.now.clone()),
            "today" => self.now.clone(),
            "yesterday" => self.now.yesterday().ok()?,
            "tomorrow" => self.now.tomorrow().ok()?,
            _ => return None,
        };

        if time_of_day.is_empty() {
            return day.start_of_day().ok();
        }
        let time = day.date().to_datetime(time_of_day.trim().parse::<Time>().ok()?);
        time.to_zoned_datetime(day.time_zone().clone()).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// At 01:30 on 5 January, in a zone that is two hours ahead of UTC.
    fn parse(text: &str) -> Option<String> {
        let zone = TimeZone::fixed(jiff::tz::offset(2));
        let parser = TimeParser::new("2027-01-04T23:30:00Z".parse().unwrap(), &zone);
        parser.parse(text).map(|time| time.to_string())
    }

    #[test]
    fn day_means_its_start_in_the_zone() {
        for (text, expected) in [
            ("Today", "2027-01-04T22:00:00Z"),
            ("yesterday", "2027-01-03T22:00:00Z"),
            ("3d ago", "2027-01-01T22:00:00Z"),
            ("1 week ago", "2026-12-28T22:00:00Z"),
            ("2027-01-02", "2027-01-01T22:00:00Z"),
            ("yesterday 14:00", "2027-01-04T12:00:00Z"),
            ("2 hours ago", "2027-01-04T21:30:00Z"),
        ] {
            assert_eq!(parse(text).as_deref(), Some(expected), "{text}");
        }
    }

    #[test]
    fn ambiguous_time_is_rejected() {
        for text in ["01/02/2026", "1M ago", "3d", "09:00:00 ago", "-3d ago", "99999999 years ago"]
        {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
