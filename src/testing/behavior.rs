//! Configurable server behaviour.

use super::tool_error::ToolError;

/// The result order of a list, or of a search that has no `orderBy`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ListOrder {
    /// Descending creation time, as Google documents for a list.
    #[default]
    NewestFirst,
    /// Ascending creation time.
    OldestFirst,
    /// A deterministic pseudo-random order.
    Shuffled,
    /// For a search, by the number of keyword matches and then newest first. For a list, newest
    /// first.
    Relevance,
}

impl ListOrder {
    /// Reorders `indexes`, which must be sorted newest first.
    pub(super) fn reorder_indexes(self, indexes: &mut [usize]) {
        match self {
            Self::NewestFirst | Self::Relevance => {}
            Self::OldestFirst => indexes.reverse(),
            Self::Shuffled => fastrand::Rng::with_seed(1).shuffle(indexes),
        }
    }
}

/// How the fake handles an argument whose support by Google is unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Support {
    /// The argument is applied.
    #[default]
    Honoured,
    /// The call succeeds as if the argument were absent.
    Ignored,
    /// The call fails with an invalid-argument error.
    Rejected,
}

impl Support {
    pub(super) fn filter_argument<T>(
        self,
        argument: Option<T>,
        name: &str,
    ) -> Result<Option<T>, ToolError> {
        match self {
            Self::Rejected if argument.is_some() => {
                Err(ToolError::invalid_argument(format!("Invalid value at '{name}'.")))
            }
            Self::Honoured => Ok(argument),
            _ => Ok(None),
        }
    }
}

/// Behaviour that Google's documentation leaves unspecified, or that a test overrides.
#[derive(Clone, Copy, Default)]
pub(super) struct ServerBehavior {
    pub inclusive_bounds: Option<(bool, bool)>,
    pub list_order: ListOrder,
    /// `None` sorts by relevance.
    pub search_order: Option<ListOrder>,
    pub order_by: Support,
    pub users_me: Support,
}
