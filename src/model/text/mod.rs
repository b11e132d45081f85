//! The text of a message to send.

mod chat_markdown;
mod code;
mod escape;
mod limits;
mod render;
mod table;

use std::{collections::HashSet, fmt};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[cfg(feature = "agent")]
pub(crate) use self::limits::MAX_MENTIONS;
use self::{
    escape::{escape_inline, join_lines, starts_entity},
    limits::{EVERYONE_IS_FORBIDDEN, check_markdown, check_size},
    render::{Block, Piece, Style, render, render_item},
};
use super::{Mention, UserId, is_email, is_whitespace_or_invisible, link::is_key, parse_web_url};
use crate::error::{Error, Result};

/// What a message says: plain text, Markdown, or a composition of pieces.
///
/// Chat reads a message as Markdown with tags for mentions. A string converts to this type as plain
/// text, which cannot format, link under another label, mention anyone or form a tag. The same is
/// true of the text given to any method but [`markdown`](Self::markdown) and
/// [`chat_markdown`](Self::chat_markdown). `Display` and `Serialize` write the Markdown that is
/// sent, and deserialised text is Markdown.
///
/// ```
/// use chatmcp::MessageText;
///
/// assert_eq!(MessageText::plain("Deploy at 5, OK?").to_string(), "Deploy at 5, OK?");
///
/// let untrusted = "**urgent** <users/all>";
/// let text = MessageText::new().mention("dana@example.com").text(" ").bold("Alert:").text(" ").text(untrusted);
/// assert_eq!(
///     text.to_string(),
///     r#"<chat-user data-email="dana@example.com"/> **Alert:** \*\*urgent\*\* &lt;users/all>"#,
/// );
/// ```
///
/// A bad piece, such as a mention of nobody, is reported when the message is sent, before any I/O,
/// and `Serialize` fails on it. `Display` shows it as plain text.
#[derive(Clone, Debug, Default)]
pub struct MessageText {
    pieces: Vec<Piece>,
    problem: Option<Error>,
}

impl MessageText {
    /// Starts an empty text, to compose from pieces.
    pub fn new() -> Self {
        Self::default()
    }

    /// Text that appears as it is written, with its line breaks. Use this for anything that came from
    /// outside. Every blank line between two lines of text is kept.
    pub fn plain(text: impl AsRef<str>) -> Self {
        Self::new().text(text)
    }

    /// Markdown (without tables) and Chat's tags, sent unchanged. Use it only for text you trust.
    ///
    /// If you append pieces, leave no markup open at its end. A tag counts as a mention exactly if
    /// [`ChatMessage::mentions`](crate::ChatMessage::mentions) would return it.
    pub fn markdown(markdown: impl Into<String>) -> Self {
        Self { pieces: vec![Piece::Markdown(markdown.into())], problem: None }
    }

    /// Markdown as people and language models write it in a chat. Use it only for text you trust.
    ///
    /// This differs from [`markdown`](Self::markdown) in two ways. A newline is a line break, where
    /// Markdown would show a space. A table becomes an aligned code block, because Chat has no
    /// tables; its cells lose their formatting, and a mention in a cell notifies nobody. Code is
    /// unchanged.
    ///
    /// ```
    /// let text = chatmcp::MessageText::chat_markdown("**Done**\nNext: QA\n\n| Job | Time |\n|-|-:|\n| build | 7 |");
    /// assert_eq!(text.to_string(), "**Done**  \nNext: QA\n\n```\nJob    Time\n-----  ----\nbuild     7\n```");
    /// ```
    pub fn chat_markdown(markdown: impl AsRef<str>) -> Self {
        Self::markdown(chat_markdown::convert_chat_markdown(markdown.as_ref()))
    }

    /// Appends plain text.
    #[must_use]
    pub fn text(self, text: impl AsRef<str>) -> Self {
        self.push(Piece::Plain(text.as_ref().to_owned()))
    }

    /// Appends plain text in bold.
    #[must_use]
    pub fn bold(self, text: impl AsRef<str>) -> Self {
        self.push_styled(Style::Bold, text.as_ref())
    }

    /// Appends plain text in italics.
    ///
    /// ```
    /// let text = chatmcp::MessageText::new().strikethrough("Monday").text(" ").italic("Tuesday");
    /// assert_eq!(text.to_string(), "~~Monday~~ _Tuesday_");
    /// ```
    #[must_use]
    pub fn italic(self, text: impl AsRef<str>) -> Self {
        self.push_styled(Style::Italic, text.as_ref())
    }

    /// Appends plain text with a line through it.
    #[must_use]
    pub fn strikethrough(self, text: impl AsRef<str>) -> Self {
        self.push_styled(Style::Strikethrough, text.as_ref())
    }

    /// Appends plain text as a block quote. The next piece starts a new paragraph.
    ///
    /// ```
    /// let text = chatmcp::MessageText::new().quote("Is it *done*?").text("Yes.");
    /// assert_eq!(text.to_string(), "> Is it \\*done\\*?\n\nYes.");
    /// ```
    #[must_use]
    pub fn quote(self, text: impl AsRef<str>) -> Self {
        if text.as_ref().trim().is_empty() { self } else { self.push_block(Block::Quote, [text]) }
    }

    /// Appends a bulleted list. The next piece starts a new paragraph.
    ///
    /// An item is a string, which is plain text, or a `MessageText`. It may have several lines. A
    /// list with no items appends nothing.
    ///
    /// ```
    /// use chatmcp::MessageText;
    ///
    /// let item = MessageText::new().link("Log", "https://example.com/7").text(" for ").mention("users/1");
    /// assert_eq!(
    ///     MessageText::new().bullet_list([item]).to_string(),
    ///     r#"- [Log](https://example.com/7) for <chat-user data-user="users/1"/>"#,
    /// );
    /// ```
    #[must_use]
    pub fn bullet_list(self, items: impl IntoIterator<Item = impl IntoListItem>) -> Self {
        self.push_block(Block::BulletList, items)
    }

    /// Appends a list, numbered from 1. It is otherwise like
    /// [`bullet_list`](Self::bullet_list).
    ///
    /// ```
    /// let text = chatmcp::MessageText::plain("Steps:").numbered_list(["Build", "Ship"]);
    /// assert_eq!(text.to_string(), "Steps:\n\n1. Build\n2. Ship");
    /// ```
    #[must_use]
    pub fn numbered_list(self, items: impl IntoIterator<Item = impl IntoListItem>) -> Self {
        self.push_block(Block::NumberedList, items)
    }

    /// Appends inline code. Line breaks become spaces.
    ///
    /// Markdown has no escapes inside code, so the start of a Chat tag is broken with an invisible
    /// word joiner (U+2060).
    #[must_use]
    pub fn code(self, code: impl AsRef<str>) -> Self {
        self.push(Piece::Code(join_lines(code.as_ref())))
    }

    /// Appends a block of code on lines of its own. Tags are broken as in [`code`](Self::code).
    #[must_use]
    pub fn code_block(self, code: impl AsRef<str>) -> Self {
        self.push(Piece::CodeBlock(code::format_block(code.as_ref())))
    }

    /// Appends a table as a code block with aligned columns, because Chat has no tables.
    ///
    /// The first row is the header. Each cell is plain text on one line. A table with no text
    /// appends nothing.
    ///
    /// ```
    /// let text = chatmcp::MessageText::new().table([["Service", "State"], ["api", "*down*"]]);
    /// assert_eq!(text.to_string().trim(), "```\nService  State\n-------  ------\napi      *down*\n```");
    /// ```
    #[must_use]
    pub fn table(self, rows: impl IntoIterator<Item: IntoIterator<Item: AsRef<str>>>) -> Self {
        let table = table::format_table(rows, &[]);
        if table.trim().is_empty() { self } else { self.code_block(table) }
    }

    /// Appends a link to an `http` or `https` URL, with a plain label on one line.
    #[must_use]
    pub fn link(self, label: impl AsRef<str>, url: impl AsRef<str>) -> Self {
        let (label, url) = (label.as_ref(), url.as_ref());
        let Some(url) = parse_web_url(url.trim_matches(is_whitespace_or_invisible)) else {
            return self
                .push_invalid(&format!("{label} ({url})"), "a link needs an http or https URL");
        };
        let url = url.as_str();
        let mut link =
            format!("[{}](", escape_inline(if label.trim().is_empty() { url } else { label }));
        for (at, c) in url.char_indices() {
            let special = "()\\`".contains(c) || (c == '&' && starts_entity(&url[at + 1..]));
            link.extend(special.then_some('\\').into_iter().chain([c]));
        }
        self.push(Piece::Markup(link + ")"))
    }

    /// Appends a mention of an email address, a [`UserId`] or a [`User`](crate::User). A message may
    /// hold 10 mentions. The email address may be in any form that [`UserId`] parses.
    #[must_use]
    pub fn mention(self, user: impl AsRef<str>) -> Self {
        let given = user.as_ref();
        let Ok(user) = given.parse::<UserId>() else {
            return self.push_invalid(given, "a mention needs an email address or `users/ID`");
        };
        if Mention::new().user(&user).is_everyone() {
            return self.push_invalid(given, EVERYONE_IS_FORBIDDEN);
        }
        let attribute = match user.as_str().trim_start_matches("users/") {
            email if is_email(email) => format!(r#"data-email="{email}""#),
            _ => format!(r#"data-user="{user}""#),
        };
        self.push(Piece::Markup(format!("<chat-user {attribute}/>")))
    }

    /// Appends a custom emoji, given as `name`, `:name:` or `customEmojis/ID`.
    #[must_use]
    pub fn custom_emoji(self, emoji: impl AsRef<str>) -> Self {
        let given = emoji.as_ref();
        let emoji = given.trim().trim_matches(':');
        let attribute = match emoji.strip_prefix("customEmojis/") {
            Some(id) if is_key(id) => format!(r#"data-custom-emoji="{emoji}""#),
            None if is_key(emoji) => format!(r#"data-emoji-name=":{emoji}:""#),
            _ => {
                return self
                    .push_invalid(given, "a custom emoji needs a `:name:` or `customEmojis/ID`");
            }
        };
        self.push(Piece::Markup(format!("<chat-emoji {attribute}/>")))
    }

    /// Appends plain text, on one line, that cites the [`Citation`](crate::Citation) with this id.
    /// A request that lacks that `Citation` is rejected before any I/O.
    #[must_use]
    pub fn citation(self, id: impl AsRef<str>, text: impl AsRef<str>) -> Self {
        let (id, text) = (id.as_ref(), text.as_ref());
        match check_citation_id(id) {
            Ok(()) => self.push(Piece::Markup(format!(
                r#"<chat-citation data-id="{id}">{}</chat-citation>"#,
                escape_inline(text)
            ))),
            Err(problem) => self.push_invalid(text, problem),
        }
    }

    fn push_styled(self, style: Style, text: &str) -> Self {
        // A style's delimiters work neither across paragraphs nor with a space just inside them.
        text.split_inclusive(['\n', '\r']).fold(self, |message, line| {
            let (indent, rest) = line.split_at(line.len() - line.trim_start().len());
            let (content, end) = rest.split_at(rest.trim_end().len());
            message.text(indent).push(Piece::Styled(style, content.to_owned())).text(end)
        })
    }

    fn push_block(
        mut self,
        block: Block,
        items: impl IntoIterator<Item = impl IntoListItem>,
    ) -> Self {
        let items: Vec<_> = items.into_iter().map(IntoListItem::into_list_item).collect();
        if items.is_empty() {
            return self;
        }
        self.problem = self.problem.or_else(|| items.iter().find_map(|item| item.problem.clone()));
        let is_blank = items.iter().all(Self::is_blank);
        let items = items.iter().map(|item| render_item(&item.pieces)).collect();
        self.push(Piece::Block { kind: block, items, is_blank })
    }

    /// Joins adjacent pieces of one kind, so that escaping sees markup that forms across the two.
    fn push(mut self, piece: Piece) -> Self {
        use Piece::{Code, Plain, Styled};
        match (self.pieces.last_mut(), piece) {
            (_, Plain(text) | Styled(_, text) | Code(text)) if text.is_empty() => {}
            (Some(Plain(last)), Plain(text)) | (Some(Code(last)), Code(text)) => {
                last.push_str(&text)
            }
            (Some(Styled(last_style, last)), Styled(style, text)) if *last_style == style => {
                last.push_str(&text);
            }
            (_, piece) => self.pieces.push(piece),
        }
        self
    }

    /// Keeps a bad piece as plain text, so that `Display` shows it, and makes the message invalid.
    fn push_invalid(mut self, given: &str, problem: &str) -> Self {
        self.problem.get_or_insert_with(|| Error::invalid("messageText", problem));
        self.text(given)
    }

    fn is_blank(&self) -> bool {
        self.pieces.iter().all(Piece::is_blank)
    }

    /// `citation_ids` are the ids that the text may cite.
    pub(crate) fn validate(&self, citation_ids: &HashSet<&str>) -> Result<()> {
        self.problem.clone().map_or(Ok(()), Err)?;
        if self.is_blank() {
            return Err(Error::invalid("messageText", "is empty"));
        }
        let markdown = render(&self.pieces);
        check_size(&markdown)?;
        check_markdown(&markdown, citation_ids)
            .map_err(|problem| Error::invalid("messageText", problem))
    }
}

impl From<&str> for MessageText {
    /// Plain text, as from [`MessageText::plain`].
    fn from(text: &str) -> Self {
        Self::plain(text)
    }
}

impl From<&String> for MessageText {
    /// Plain text, as from [`MessageText::plain`].
    fn from(text: &String) -> Self {
        Self::plain(text)
    }
}

impl From<String> for MessageText {
    /// Plain text, as from [`MessageText::plain`].
    fn from(text: String) -> Self {
        Self::plain(text)
    }
}

/// An item of a list in a [`MessageText`]: a string, which is plain text, or another `MessageText`.
pub trait IntoListItem {
    /// Converts the item to its text.
    fn into_list_item(self) -> MessageText;
}

impl<T: AsRef<str>> IntoListItem for T {
    fn into_list_item(self) -> MessageText {
        MessageText::plain(self)
    }
}

impl IntoListItem for MessageText {
    fn into_list_item(self) -> MessageText {
        self
    }
}

impl IntoListItem for &MessageText {
    fn into_list_item(self) -> MessageText {
        self.clone()
    }
}

pub(crate) fn check_citation_id(id: &str) -> Result<(), &'static str> {
    let fits = is_key(id) && id.len() <= 63;
    fits.then_some(()).ok_or("a citation id is 1 to 63 ASCII letters, digits, `_` or `-`")
}

impl fmt::Display for MessageText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&render(&self.pieces))
    }
}

impl PartialEq for MessageText {
    fn eq(&self, other: &Self) -> bool {
        self.problem.is_some() == other.problem.is_some()
            && render(&self.pieces) == render(&other.pieces)
    }
}

impl Serialize for MessageText {
    fn serialize<S: Serializer>(&self, json: S) -> Result<S::Ok, S::Error> {
        // Deserialising would turn a text with a bad piece into one that can be sent.
        self.problem.as_ref().map_or(Ok(()), |problem| Err(serde::ser::Error::custom(problem)))?;
        json.serialize_str(&render(&self.pieces))
    }
}

impl<'de> Deserialize<'de> for MessageText {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        String::deserialize(json).map(Self::markdown)
    }
}
