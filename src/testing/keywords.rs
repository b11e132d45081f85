//! Matches search keywords against a message's readable text.

use icu_properties::{CodePointMapData, props::WordBreak};

/// The lowercase words of a search's keywords.
pub(super) struct Keywords(Vec<String>);

impl Keywords {
    pub fn new(keywords: &[String]) -> Self {
        let words = keywords.iter().flat_map(|keyword| keyword.split_whitespace());
        Self(words.map(str::to_lowercase).collect())
    }

    pub fn are_all_in(&self, lowercase_text: &str) -> bool {
        self.0.iter().all(|word| count_word_matches(lowercase_text, word) > 0)
    }

    pub fn count_matches(&self, lowercase_text: &str) -> usize {
        self.0.iter().map(|word| count_word_matches(lowercase_text, word)).sum()
    }
}

fn count_word_matches(text: &str, word: &str) -> usize {
    let splits_word = |index: usize| {
        text[..index].ends_with(is_word_character) && text[index..].starts_with(is_word_character)
    };
    text.match_indices(word)
        .filter(|&(start, _)| !splits_word(start) && !splits_word(start + word.len()))
        .count()
}

/// Whether `c` is a letter or digit of a script that separates its words. In Chinese, Japanese or
/// Thai, a word may start at any character.
fn is_word_character(c: char) -> bool {
    matches!(
        CodePointMapData::<WordBreak>::new().get(c),
        WordBreak::ALetter | WordBreak::HebrewLetter | WordBreak::Numeric
    )
}
