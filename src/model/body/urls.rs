//! Recognises URLs in a body.

use std::iter;

use icu_properties::{
    CodePointMapData,
    props::{GeneralCategory, GeneralCategoryGroup},
};
use linkify::{LinkFinder, LinkKind};

use crate::model::is_whitespace_or_invisible;

/// Characters that are part of a word's spelling when they are between two letters: the katakana
/// middle dot, the Hebrew maqaf, geresh and gershayim, the Tibetan tsheg, and the zero-width
/// non-joiner and joiner.
const WORD_JOINERS: [char; 7] =
    ['\u{30fb}', '\u{5be}', '\u{5f3}', '\u{5f4}', '\u{f0b}', '\u{200c}', '\u{200d}'];

/// Whether a link's target is a URL. This keeps code such as `handlers[0](event)` or
/// `<std::vec>` from reading as a link.
pub(super) fn is_url(target: &str) -> bool {
    let rest = target.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "+.-".contains(c));
    let scheme = &target[..target.len() - rest.len()];
    let has_no_host = ["mailto", "tel"].iter().any(|known| scheme.eq_ignore_ascii_case(known));
    !scheme.is_empty() && rest.starts_with(if has_no_host { ":" } else { "://" })
}

/// Whether `c` ends a bare URL in any context: padding, or punctuation outside ASCII.
pub(super) fn is_url_terminator(c: char) -> bool {
    if c.is_ascii() {
        return c == ' ' || c.is_control();
    }
    let category = CodePointMapData::<GeneralCategory>::new().get(c);
    // Unicode classes some full-width forms of ASCII punctuation, such as U+FF5C, as symbols.
    let is_full_width_symbol = ('\u{ff01}'..='\u{ff5e}').contains(&c) && !c.is_alphanumeric();
    GeneralCategoryGroup::Punctuation.contains(category)
        || is_full_width_symbol
        || is_whitespace_or_invisible(c)
        || c.is_control()
}

/// Returns the URLs in `prose` that have a scheme.
///
/// `linkify` finds each URL's scheme and authority. It would end a path at `|` or `"`, so
/// [`measure_path`] finds the end.
pub(super) fn find_bare_urls(prose: &str) -> Vec<&str> {
    let mut urls = Vec::new();
    if !prose.contains("://") {
        return urls;
    }

    let masked = mask_non_ascii(prose);
    let mut finder = LinkFinder::new();
    finder.kinds(&[LinkKind::Url]);
    let mut offset = 0;
    for (separator, _) in masked.match_indices("://") {
        if separator < offset {
            continue;
        }

        // `linkify` gets no path to scan, so that each byte is read a constant number of times.
        let authority_start = separator + "://".len();
        let authority = &masked[authority_start..];
        let authority_end = authority_start + authority.find('/').unwrap_or(authority.len());
        let head = masked.get(offset..=authority_end).unwrap_or(&masked[offset..]);
        let Some(link) = finder.links(head).next() else {
            offset = authority_start;
            continue;
        };

        let start = offset + link.start();
        let query_start = link.as_str().find('?').unwrap_or(link.as_str().len());
        let path_start = authority_end.min(start + query_start);
        let preceding = masked[..start].chars().next_back();
        offset = path_start + measure_path(&masked[path_start..], preceding);
        urls.push(&prose[start..offset]);
    }
    urls
}

/// Returns `prose` with the same byte offsets, with terminators replaced by spaces. The non-ASCII
/// letters of a host become `a`, because `linkify` accepts only ASCII top-level domains.
fn mask_non_ascii(prose: &str) -> String {
    let is_letter = |c: char| !c.is_ascii() && !is_url_terminator(c);
    let mut masked = String::with_capacity(prose.len());
    let mut is_in_host = false;
    for (index, c) in prose.char_indices() {
        let (before, after) = (&prose[..index], &prose[index + c.len_utf8()..]);
        is_in_host |= before.ends_with("://");
        is_in_host &= is_letter(c) || c.is_ascii_alphanumeric() || "-.".contains(c);
        let is_inside_word = WORD_JOINERS.contains(&c)
            && before.ends_with(is_letter)
            && after.starts_with(is_letter);
        if is_url_terminator(c) && !is_inside_word {
            masked.extend(iter::repeat_n(' ', c.len_utf8()));
        } else if is_in_host && !c.is_ascii() {
            masked.extend(iter::repeat_n('a', c.len_utf8()));
        } else {
            masked.push(c);
        }
    }
    masked
}

/// Returns the byte length of the path, query and fragment at the start of `masked`. `preceding` is
/// the character before the URL, which may open a quotation, a table cell or `<url|label>`.
fn measure_path(masked: &str, preceding: Option<char>) -> usize {
    if !masked.starts_with(['/', '?', '#']) {
        return 0;
    }
    let mut length = 0;
    // The brackets and quotes that were opened inside the URL, as the characters that close them.
    let mut closers = Vec::new();
    let mut has_open_apostrophe = false;

    for (index, c) in masked.char_indices() {
        let is_nested = !closers.is_empty();
        let starts_value = masked[..index].ends_with('=') && preceding != Some('"');
        match c {
            ' ' | '<' | '>' | '`' => break,
            _ if closers.last() == Some(&c) => _ = closers.pop(),
            ')' | ']' | '}' if closers.last() != Some(&'"') => break,
            '(' => closers.push(')'),
            '[' => closers.push(']'),
            '{' => closers.push('}'),
            '"' if is_nested || starts_value => closers.push('"'),
            '"' => break,
            '\'' if preceding == Some('\'') && !is_nested => break,
            '\'' => has_open_apostrophe = !has_open_apostrophe,
            '|' if matches!(preceding, Some('|' | '<')) => break,
            _ => {}
        }

        // Trailing punctuation and opening marks more likely belong to the sentence.
        let can_be_last = match c {
            '"' => closers.last() != Some(&'"'),
            '\'' => !has_open_apostrophe,
            _ => !"?!.,:;*|([{".contains(c),
        };
        if can_be_last {
            length = index + c.len_utf8();
        }
    }
    length
}
