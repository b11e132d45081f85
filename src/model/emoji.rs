//! Recognises one emoji by the grammar of Unicode's UTS #51, so that new emoji need no update.

use icu_properties::{
    CodePointSetData,
    props::{EmojiModifier, ExtendedPictographic, RegionalIndicator},
};

const ZERO_WIDTH_JOINER: char = '\u{200d}';
const EMOJI_PRESENTATION: char = '\u{fe0f}';
const KEYCAP: char = '\u{20e3}';

pub(crate) fn is_single_emoji(text: &str) -> bool {
    is_flag(text) || is_keycap(text) || text.split(ZERO_WIDTH_JOINER).all(is_pictograph)
}

fn is_flag(text: &str) -> bool {
    let indicators = CodePointSetData::new::<RegionalIndicator>();
    text.chars().count() == 2 && text.chars().all(|c| indicators.contains(c))
}

fn is_keycap(text: &str) -> bool {
    let Some(key) = text.strip_suffix(KEYCAP) else { return false };
    let key = key.strip_suffix(EMOJI_PRESENTATION).unwrap_or(key);
    matches!(key.as_bytes(), [b'0'..=b'9' | b'#' | b'*'])
}

/// Whether `text` is a pictograph, followed only by what modifies it, such as a skin tone.
fn is_pictograph(text: &str) -> bool {
    let is_modifier = |c| {
        let is_tag = ('\u{e0020}'..='\u{e007f}').contains(&c);
        is_tag || c == EMOJI_PRESENTATION || CodePointSetData::new::<EmojiModifier>().contains(c)
    };
    let mut chars = text.chars();
    let base = chars.next();
    base.is_some_and(|c| CodePointSetData::new::<ExtendedPictographic>().contains(c))
        && chars.all(is_modifier)
}
