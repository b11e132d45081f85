//! The items of a list that follow an anchor. No I/O.

use jiff::Timestamp;

use crate::{
    agent::arguments::PAGE_TOKEN,
    error::{Error, Result},
    model::{ChatMessage, Conversation, Membership},
    pagination::{Direction, hash_id},
    tools::Page,
};

pub(crate) trait Ranked {
    /// The text on which the item's rank in a search depends.
    fn get_ranked_text(&self) -> &str {
        ""
    }
}

impl Ranked for Conversation {}

impl Ranked for Membership {}

impl Ranked for ChatMessage {
    fn get_ranked_text(&self) -> &str {
        &self.plaintext_body
    }
}

/// The item at which a list continues.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Anchor {
    /// Outside time order it covers a message's text too, because an edit can move the message.
    pub id_hash: u32,
    /// The item's time, if the list is in time order.
    pub time: Option<Timestamp>,
    /// Whether the list continues with this item, and not after it.
    pub is_inclusive: bool,
}

/// The items that follow an anchor.
pub(crate) struct Batch<T> {
    pub items: Vec<T>,
    /// For each item, the anchor that continues after it.
    pub anchors: Vec<Anchor>,
    pub has_more: bool,
    /// The server withheld or truncated results.
    pub is_incomplete: bool,
}

impl<T: Ranked> Batch<T> {
    /// The part of `items` that follows `anchor`. `direction` is their order, if it is by time.
    pub fn select<P: Page<Item = T>>(
        mut items: Vec<T>,
        anchor: Option<Anchor>,
        direction: Option<Direction>,
    ) -> Result<Self> {
        let mut anchors = build_anchors::<P>(&items, direction);
        let start = match anchor {
            Some(anchor) => find_start(&anchors, anchor, direction).ok_or_else(|| {
                let subject = if anchor.is_inclusive { "message" } else { "list" };
                let problem =
                    format!("the {subject} has changed; leave the token out to start again");
                Error::invalid(PAGE_TOKEN, problem)
            })?,
            None => 0,
        };
        items.drain(..start);
        anchors.drain(..start);
        Ok(Self { items, anchors, has_more: false, is_incomplete: false })
    }

    pub fn truncate(&mut self, max_count: usize) {
        self.has_more |= self.items.len() > max_count;
        self.items.truncate(max_count);
        self.anchors.truncate(max_count);
    }
}

pub(super) fn build_anchors<P: Page<Item: Ranked>>(
    items: &[P::Item],
    direction: Option<Direction>,
) -> Vec<Anchor> {
    let build_anchor = |item: &P::Item| {
        let text = if direction.is_none() { item.get_ranked_text() } else { "" };
        let hash = hash_id(&[&P::item_id(item), text].concat());
        Anchor {
            id_hash: (hash ^ (hash >> 32)) as u32,
            time: direction.and(P::get_item_time(item)),
            is_inclusive: false,
        }
    };
    items.iter().map(build_anchor).collect()
}

/// The index at which the list continues. If the anchor's item is gone, a list in time order
/// continues at its time, which can repeat the items that share that time.
pub(super) fn find_start(
    anchors: &[Anchor],
    anchor: Anchor,
    direction: Option<Direction>,
) -> Option<usize> {
    if let Some(index) = anchors.iter().position(|it| it.id_hash == anchor.id_hash) {
        return Some(index + usize::from(!anchor.is_inclusive));
    }
    let (direction, time) = direction.zip(anchor.time)?;
    Some(anchors.partition_point(|it| direction.get_rank(it.time) < direction.get_rank(time)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_anchor(id_hash: u32, second: i64) -> Anchor {
        Anchor { id_hash, time: Timestamp::from_second(second).ok(), is_inclusive: false }
    }

    #[test]
    fn list_continues_after_its_anchor_or_at_its_time() {
        let anchors = [(1, 9), (2, 7), (3, 7), (4, 5)].map(|(id, time)| build_anchor(id, time));
        let find = |anchor| find_start(&anchors, anchor, Some(Direction::NewestFirst));
        assert_eq!(find(build_anchor(2, 7)), Some(2));
        assert_eq!(find(Anchor { is_inclusive: true, ..build_anchor(2, 7) }), Some(1));
        assert_eq!(find(build_anchor(99, 6)), Some(3));
        assert_eq!(find(build_anchor(99, 7)), Some(1));
        assert_eq!(find_start(&anchors, build_anchor(99, 6), None), None);
    }
}
