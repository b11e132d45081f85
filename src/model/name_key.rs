//! The one comparison of the names of spaces and users.

use icu_normalizer::DecomposingNormalizerBorrowed;

use super::whitespace::{collapse_whitespace, is_whitespace_or_invisible};
use crate::error::redact::fold_case;

/// A name without the differences that a reader ignores: Unicode form, letter case, the style of
/// quotes, variation selectors, direction marks and spacing.
#[derive(Clone, PartialEq)]
pub(crate) struct NameKey(String);

impl NameKey {
    pub fn new(name: &str) -> Self {
        let nfkd = DecomposingNormalizerBorrowed::new_nfkd();
        let visible = String::from_iter(name.chars().filter_map(simplify_char));
        // Case folding can produce composed characters, so the text is decomposed again.
        let folded = fold_case(&nfkd.normalize(&visible));
        Self(collapse_whitespace(&nfkd.normalize(&folded)))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether `other` contains this name, if punctuation, accents and spaces are ignored.
    pub fn is_part_of(&self, other: &Self) -> bool {
        let strip = |key: &Self| key.0.replace(|c: char| !c.is_alphanumeric(), "");
        let letters = strip(self);
        if letters.is_empty() { other.0.contains(&self.0) } else { strip(other).contains(&letters) }
    }

    pub fn shares_word_with(&self, other: &Self) -> bool {
        self.0.split(' ').any(|word| other.0.split(' ').any(|other_word| other_word == word))
    }

    #[cfg(feature = "agent")]
    pub fn is_first_word_of(&self, other: &Self) -> bool {
        other.0.split(' ').next() == Some(&self.0)
    }
}

/// Handles what Unicode normalisation leaves unchanged. `None` for an invisible character.
fn simplify_char(c: char) -> Option<char> {
    match c {
        '‘' | '’' | '‚' | '‛' | 'ʼ' => Some('\''),
        '“' | '”' | '„' | '‟' => Some('"'),
        '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}' | '\u{180b}'..='\u{180d}' => None,
        _ if is_whitespace_or_invisible(c) && !c.is_whitespace() => None,
        _ => Some(c),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equivalent_spellings_are_equal() {
        for (one, other) in [
            ("Café", "CAFE\u{301}"),
            ("Dana’s “A”", "dana's \"a\""),
            ("❤\u{fe0f} Team", "❤ team"),
            ("営業\u{3000}チーム", " 営業  ﾁｰﾑ"),
            ("Straße", "STRASSE"),
            ("\u{200f}דנה \u{200f}לוי", "דנה לוי"),
        ] {
            assert!(NameKey::new(one) == NameKey::new(other), "{one}");
        }
    }

    #[test]
    fn accents_and_punctuation_give_only_a_partial_match() {
        for (typed, name) in [("Cafe", "Café"), ("#ops", "Ops"), ("ci cd", "CI/CD"), ("❤", "❤ A")]
        {
            let [typed, name] = [typed, name].map(NameKey::new);
            assert!(typed != name && typed.is_part_of(&name));
        }
        assert!(!NameKey::new("❤").is_part_of(&NameKey::new("Ops")));
    }
}
