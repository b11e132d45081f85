//! Messages as compact text. No I/O.

use std::{
    collections::{HashMap, HashSet},
    fmt::Write,
};

use jiff::{Timestamp, civil::Date, tz::TimeZone};

use super::quoting::{
    find_char_boundary, format_label, format_name_and_identifier, format_trailing_label, is_joiner,
    quote_body, truncate_line, truncate_text,
};
use crate::{
    lookup::is_same_user,
    model::{
        ChatAttachmentMetadata, ChatMessage, ConversationId, NameKey, QuoteType, ThreadId, User,
        is_key,
    },
    tools::get_message_key,
};

/// The least of a long message that one output shows.
const MIN_PART_BYTES: usize = 48;
/// `fit_prefix` bisects after this many probes, because interpolation converges slowly if item sizes
/// are skewed.
const MAX_INTERPOLATED_PROBES: usize = 5;

/// Writes messages as a [`Toolkit`](super::Toolkit) does, for a prompt that you build yourself.
///
/// Messages are grouped by conversation and thread, in the order in which each first appears, and
/// a thread runs oldest first. A date is shown where it or the conversation changes, and an email
/// address at a sender's first message. Every line of a body has `>` before it. A thread says so if
/// its start is missing.
///
/// ```
/// use chatmcp::{ChatMessage, ThreadId, User, agent::Transcript, jiff::Timestamp};
///
/// let message = ChatMessage::new()
///     .thread_id("spaces/AAAA/threads/T".parse::<ThreadId>()?)
///     .sender(User::new().display_name("Dana Levi").email("dana@example.com"))
///     .create_time("2026-12-01T14:05:00Z".parse::<Timestamp>()?)
///     .plaintext_body("Rolled back.  \nSee [the log](https://example.com/7)");
/// let expected = "\
/// ## spaces/AAAA
/// thread T
/// 2026-12-01 14:05 Dana Levi (dana@example.com) > Rolled back.
/// > See the log (https://example.com/7)
/// ";
/// assert_eq!(Transcript::new().render([&message]), expected);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Transcript {
    zone: TimeZone,
    names: HashMap<ConversationId, String>,
    /// The sender who is shown as "You".
    pub(super) user: Option<User>,
    /// Whether a forward names the conversation that it came from.
    pub(super) shows_sources: bool,
    /// Whether a reply shows the key that completes its link.
    pub(super) shows_keys: bool,
    /// The ids of the messages that are marked with `*`.
    pub(super) hits: HashSet<String>,
    pub(super) thread_labels: HashMap<ThreadId, ThreadLabel>,
    /// By a message's id, a line about what is omitted before it.
    pub(super) lines_before: HashMap<String, String>,
    /// By a message's id, a line about what follows it.
    pub(super) lines_after: HashMap<String, String>,
}

/// What a thread's line says about the messages that are not shown.
#[derive(Clone, Copy, Debug)]
pub(super) enum ThreadLabel {
    /// Nothing is missing, if its start is shown.
    Whole,
    NotFetched,
    Withheld,
}

/// What earlier lines have shown, and later ones therefore leave out.
#[derive(Default)]
struct LayoutState {
    date: Option<Date>,
    /// For each name, the email address or id that was last shown with it.
    identifiers: HashMap<String, String>,
}

impl Default for Transcript {
    fn default() -> Self {
        Self {
            zone: TimeZone::UTC,
            names: HashMap::new(),
            user: None,
            shows_sources: true,
            shows_keys: false,
            hits: HashSet::new(),
            thread_labels: HashMap::new(),
            lines_before: HashMap::new(),
            lines_after: HashMap::new(),
        }
    }
}

impl Transcript {
    /// Shows times in UTC, and conversations by their ids alone.
    pub fn new() -> Self {
        Self::default()
    }

    /// Shows times in this zone.
    #[must_use]
    pub fn time_zone(self, zone: TimeZone) -> Self {
        Self { zone, ..self }
    }

    /// Shows these names beside the conversations' ids.
    #[must_use]
    pub fn names(mut self, names: impl IntoIterator<Item = (ConversationId, String)>) -> Self {
        self.names.extend(names);
        self
    }

    /// Writes all the messages.
    pub fn render<'a>(&self, messages: impl IntoIterator<Item = &'a ChatMessage>) -> String {
        let mut text = String::new();
        let mut state = LayoutState::default();
        for (conversation, messages) in group_by(messages, ChatMessage::conversation) {
            text += &self.format_heading(conversation.as_ref());
            state.date = None;

            let threads = group_by(messages, |message| message.thread_id.clone());
            for (index, (thread, mut messages)) in threads.into_iter().enumerate() {
                messages.sort_by_key(|message| message.create_time);
                if thread.is_none() && index > 0 {
                    text += "no thread\n";
                }
                for (index, message) in messages.into_iter().enumerate() {
                    let key = get_message_key(message);
                    text += self.lines_before.get(&*key).map_or("", String::as_str);
                    if index == 0 {
                        text += &self.format_thread_line(message);
                    }
                    text += &self.format_byline(message, &mut state);
                    text += &self.format_content(message);
                    text += self.lines_after.get(&*key).map_or("", String::as_str);
                }
            }
        }
        text
    }

    /// Writes as many of the first messages as fit in `max_bytes`, and returns the text and their
    /// number.
    ///
    /// If not even the first fits, it is truncated, and ends in a line of 23 bytes that says so.
    pub fn render_within<'a>(
        &self,
        messages: impl IntoIterator<Item = &'a ChatMessage>,
        max_bytes: usize,
    ) -> (String, usize) {
        // A message takes more than 8 bytes, so the rest cannot fit.
        let messages = Vec::from_iter(messages.into_iter().take(max_bytes / 8 + 1));
        let render = |count| self.render(messages[..count].iter().copied());
        fit_prefix(messages.len(), max_bytes, render)
            .unwrap_or_else(|| (truncate_text(render(1), max_bytes), 1))
    }

    /// Writes one message from byte `offset` of its `content`. Also returns the next offset, unless
    /// the rest fits in `max_bytes`.
    pub(super) fn render_part(
        &self,
        message: &ChatMessage,
        content: &str,
        offset: usize,
        max_bytes: usize,
    ) -> (String, Option<usize>) {
        let start = find_char_boundary(content, offset);
        let mut text = self.format_heading(message.conversation().as_ref());
        text += &self.format_thread_line(message);
        text += &self.format_byline(message, &mut LayoutState::default());
        text = truncate_line(
            text,
            max_bytes.saturating_sub(MIN_PART_BYTES + "(continued) > \n".len()),
        );

        if start > 0 {
            // The middle of a line is untrusted text, so it needs its own quote mark.
            text +=
                if content[..start].ends_with('\n') { "(continued) " } else { "(continued) > " };
        }

        let rest = &content[start..];
        let free_bytes = max_bytes.saturating_sub(text.len() + 1).max(MIN_PART_BYTES);
        if rest.len() <= free_bytes {
            return (text + rest, None);
        }

        let mut length = find_char_boundary(rest, free_bytes);
        if let Some(index) = rest[..length].rfind([' ', '\n']).filter(|&index| index > length / 2) {
            length = index + 1;
        }
        (text + rest[..length].trim_end_matches('\n') + "\n", Some(start + length))
    }

    fn format_heading(&self, conversation: Option<&ConversationId>) -> String {
        let Some(id) = conversation else { return "# Unknown conversation\n".to_owned() };
        match self.names.get(id) {
            Some(name) => format!("# {} ({})\n", format_label(name), format_label(id.as_str())),
            None => format!("# {}\n", format_label(id.as_str())),
        }
    }

    /// `first` is the oldest message that is shown of its thread.
    fn format_thread_line(&self, first: &ChatMessage) -> String {
        let Some(thread) = &first.thread_id else { return String::new() };
        let coverage = match self.thread_labels.get(thread) {
            Some(ThreadLabel::NotFetched) => " (context not fetched)",
            Some(ThreadLabel::Withheld) => " (Chat withheld some of it)",
            _ if first.threaded_reply => " (its start is not shown)",
            Some(ThreadLabel::Whole) => " (whole)",
            None => "",
        };
        // Beside its conversation, a thread needs only the last segment of its id.
        let has_prefix = thread.conversation().is_some_and(|id| Some(id) == first.conversation());
        let id = if has_prefix { thread.get_key() } else { thread.as_str() };
        format!("thread {}{coverage}\n", format_label(id))
    }

    /// The time, the sender, the key and the hit mark, with a space after them.
    fn format_byline(&self, message: &ChatMessage, state: &mut LayoutState) -> String {
        let mut line = format_time(message.create_time, &self.zone, &mut state.date);
        let sender = message.sender.as_ref();
        let (name, identifier) = format_name_and_identifier(sender);
        // Names that differ only in a joiner can look the same.
        let appearance = name.replace(is_joiner, "");
        if sender.zip(self.user.as_ref()).is_some_and(|(sender, user)| is_same_user(sender, user)) {
            line += " You ";
        } else if state.identifiers.get(&appearance) == Some(&identifier) && !is_misleading(&name) {
            let _ = write!(line, " {name} ");
        } else {
            let _ = write!(line, " {name} ({identifier}) ");
            state.identifiers.insert(appearance, identifier);
        }
        if self.shows_keys {
            line += &format_key(message);
        }
        if self.hits.contains(&*get_message_key(message)) {
            line += "* ";
        }
        line
    }

    pub(super) fn format_content(&self, message: &ChatMessage) -> String {
        let body = message.text_with_urls();
        let quoted = message.quoted_message_metadata.as_ref();
        let mut text = if !body.trim().is_empty() {
            quote_body("", &body)
        } else if message.attachments.is_empty() && quoted.is_none() {
            "(no text; it may be a card)\n".to_owned()
        } else {
            "(no text)\n".to_owned()
        };
        text += &format_files("file", &message.attachments);

        if let Some(quoted) = quoted {
            let is_forward = quoted.quote_type == Some(QuoteType::Forward);
            let verb = if is_forward { "forwards" } else { "quotes" };
            let _ = write!(text, "+ {verb} {} ", format_label(&quoted.sender));
            if self.shows_sources
                && let Some(source) = &quoted.forwarded_metadata
            {
                let id = format_label(source.conversation_id.as_ref().map_or("", |id| id.as_str()));
                let name = format_label(&source.conversation_display_name);
                let _ = write!(text, "(from {id} {name}) ");
            }
            text += &quote_body("+ ", &quoted.text_with_urls());
            text += &format_files("quoted file", &quoted.attachments);
        }

        if !message.reaction_summaries.is_empty() {
            let reactions = message.reaction_summaries.iter();
            let counts = reactions.map(|it| format!("{} {}", format_label(&it.emoji), it.count));
            let _ = writeln!(text, "+ reactions {}", Vec::from_iter(counts).join(", "));
        }
        text
    }
}

/// Returns `render(count)` for the largest count that fits in `max_bytes`, and that count. `None` if
/// not even one item fits.
pub(super) fn fit_prefix(
    item_count: usize,
    max_bytes: usize,
    render: impl Fn(usize) -> String,
) -> Option<(String, usize)> {
    let text = render(item_count);
    if text.len() <= max_bytes {
        return Some((text, item_count));
    }

    // `low_count` items fit, and `high_count` items do not.
    let (mut low_count, mut low_text) = (0, String::new());
    let (mut high_count, mut high_bytes) = (item_count, text.len());
    let mut probe_count = 0;

    while high_count - low_count > 1 {
        let fraction = if probe_count < MAX_INTERPOLATED_PROBES {
            (max_bytes - low_text.len()) as f64 / (high_bytes - low_text.len()) as f64
        } else {
            0.5
        };
        let step = ((high_count - low_count) as f64 * fraction) as usize;
        let count = (low_count + step).clamp(low_count + 1, high_count - 1);

        let text = render(count);
        if text.len() <= max_bytes {
            (low_count, low_text) = (count, text);
        } else {
            (high_count, high_bytes) = (count, text.len());
        }
        probe_count += 1;
    }
    (low_count > 0).then_some((low_text, low_count))
}

/// Leaves out the date if it equals `last_date`, which it updates.
pub(super) fn format_time(
    time: Option<Timestamp>,
    zone: &TimeZone,
    last_date: &mut Option<Date>,
) -> String {
    let Some(time) = time.map(|time| zone.to_datetime(time)) else { return "--:--".to_owned() };
    let is_same_date = last_date.replace(time.date()) == Some(time.date());
    time.strftime(if is_same_date { "%R" } else { "%F %R" }).to_string()
}

/// Groups in the order in which each key first appears.
fn group_by<'a, K: Clone + Eq + std::hash::Hash>(
    messages: impl IntoIterator<Item = &'a ChatMessage>,
    get_key: impl Fn(&ChatMessage) -> K,
) -> Vec<(K, Vec<&'a ChatMessage>)> {
    let mut indexes = HashMap::new();
    let mut groups: Vec<(K, Vec<_>)> = Vec::new();
    for message in messages {
        let index = *indexes.entry(get_key(message)).or_insert_with_key(|key| {
            groups.push((key.clone(), Vec::new()));
            groups.len() - 1
        });
        groups[index].1.push(message);
    }
    groups
}

/// Whether a name with no identifier could be mistaken for the user, an email, a key, a hit mark,
/// or a name in Latin letters.
fn is_misleading(name: &str) -> bool {
    let is_greek_or_cyrillic = |c| matches!(c, '\u{370}'..='\u{52f}');
    name.contains(['@', '#', '*'])
        || NameKey::new(name) == NameKey::new("You")
        || (name.contains(is_greek_or_cyrillic) && name.contains(|c: char| c.is_ascii_alphabetic()))
}

/// `#M ` for the message `T.M`, nothing for `T.T`, and the full id for any other form.
fn format_key(message: &ChatMessage) -> String {
    let Some(id) = &message.message_id else { return String::new() };
    let thread = message.thread_id.as_ref().filter(|it| id.get_thread().as_ref() == Some(it));
    match thread.zip(id.as_str().split_once('.')) {
        Some((thread, (_, key))) if key == thread.get_key() => String::new(),
        Some((_, (_, key))) => format!("#{} ", format_label(key)),
        None => format!("{} ", format_label(id.as_str())),
    }
}

fn format_files(title: &str, files: &[ChatAttachmentMetadata]) -> String {
    let mut text = String::new();
    for file in files {
        let _ = write!(text, "+ {title} ");
        if is_key(&file.drive_file_id) {
            let _ = write!(text, "https://drive.google.com/file/d/{} ", file.drive_file_id);
        }
        let name = match (file.filename.trim(), file.mime_type.trim()) {
            ("", "") => "(no name)",
            ("", media_type) => &format!("(no name; {media_type})"),
            (name, _) => name,
        };
        let _ = writeln!(text, "{}", format_trailing_label(name));
    }
    text
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// Checks `fit_prefix` against a linear search, and returns its number of `render` calls.
    fn count_renders(item_sizes: &[usize], max_bytes: usize) -> usize {
        let render = |count: usize| "x".repeat(item_sizes[..count].iter().sum());
        let expected = (1..=item_sizes.len())
            .map(|count| (render(count), count))
            .take_while(|(text, _)| text.len() <= max_bytes)
            .last();
        let render_count = Cell::new(0);
        let actual = fit_prefix(item_sizes.len(), max_bytes, |count| {
            render_count.set(render_count.get() + 1);
            render(count)
        });
        assert_eq!(actual, expected, "item_sizes = {item_sizes:?}, max_bytes = {max_bytes}");
        render_count.get()
    }

    #[test]
    fn fit_prefix_returns_the_longest_prefix_within_max_bytes() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2_000 {
            let item_sizes = Vec::from_iter((0..rng.usize(1..40)).map(|_| 1 << rng.u32(..8)));
            count_renders(&item_sizes, rng.usize(..=item_sizes.iter().sum::<usize>()));
        }
    }

    #[test]
    fn fit_prefix_bounds_its_render_count() {
        assert_eq!(count_renders(&[200; 100], 15_900), 3);
        let skewed_sizes = [&[1; 1_023][..], &[1_000_000]].concat();
        assert!(count_renders(&skewed_sizes, 2_000) <= 1 + MAX_INTERPOLATED_PROBES + 10);
    }
}
