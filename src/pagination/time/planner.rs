//! Chooses each window of a read in time order, and its cap. No I/O.
//!
//! A choice affects only the number of requests, and never which messages are yielded. The constants
//! were chosen on generated histories; `benches/requests.rs` measures them on others.
//!
//! Times are *ranks* here: nanoseconds that increase in the reading direction. A window runs from
//! the reader's position, inclusive, to its edge.

use jiff::{SignedDuration, Timestamp};

use super::{
    order::detect_trend,
    range::{Direction, TimeRange},
};
use crate::{
    clock::{PRECISIONS, infer_precision},
    tools::MIN_TIME,
};

/// The most messages that a window holds, apart from any that share one time.
pub(super) const MAX_CAP: usize = 10_000;
/// A window is sized for a sixth of its cap, so that it overflows only if the density jumps.
const CAP_PER_TARGET: usize = 6;
/// A restart loses the window in progress, so no window is sized for more messages than this.
const MAX_TARGET: usize = 700;
/// How many times wider a window may be than the one before it, and than an empty one.
const MAX_GROWTH: i128 = 4;
const EMPTY_GROWTH: i128 = 8;
/// After an overflow, the next window takes at least this fraction of the gap before the messages.
const MAX_GAP_DIVISOR: i128 = 32;
const SECOND: i128 = 1_000_000_000;

/// What an overflowed window showed about the messages ahead of the position.
#[derive(Clone, Copy)]
struct Sample {
    /// The rank of the nearest message that was seen.
    rank: i128,
    /// The average distance between the messages that were seen.
    spacing: i128,
}

pub(super) struct Planner {
    direction: Direction,
    page_size: usize,
    /// The finest precision of the times so far. Every edge is a multiple of it, in case the server
    /// truncates a bound.
    precision: SignedDuration,
    cap: usize,
    /// The messages yielded, minus those fetched in vain. The cap grows with it, which keeps the
    /// waste of an overflow in proportion to the result.
    credit: usize,
    /// The samples ahead of the position, with the nearest last.
    samples: Vec<Sample>,
    /// The rank of the last message of the entire range, if the first overflow suggests it.
    last_rank: Option<i128>,
    /// The width of the last complete window that could have been narrower.
    width: i128,
    /// How many of the most recent windows were empty.
    empty_count: u32,
    has_overflowed: bool,
    was_last_overflow: bool,
}

impl Planner {
    pub fn new(direction: Direction, page_size: usize, first_cap: usize) -> Self {
        Self {
            direction,
            page_size,
            precision: PRECISIONS[0],
            cap: first_cap,
            credit: 0,
            samples: Vec::new(),
            last_rank: None,
            width: SECOND,
            empty_count: 0,
            has_overflowed: false,
            was_last_overflow: false,
        }
    }

    pub fn observe_time(&mut self, time: Timestamp) {
        if self.precision > PRECISIONS[2] {
            self.precision = self.precision.min(infer_precision(time));
        }
    }

    /// How many messages a window may hold before it overflows, if `max_items` more are needed.
    pub fn get_cap(&self, max_items: usize) -> usize {
        self.cap.min(max_items.saturating_mul(2)).max(self.page_size)
    }

    /// Whether `window` is wide enough to hold two different times.
    pub fn can_narrow(&self, window: TimeRange) -> bool {
        window
            .start
            .zip(window.end)
            .is_none_or(|(start, end)| end.duration_since(start) > self.precision)
    }

    /// Returns a narrower window of `range`, after one overflowed with `times` in the server's order.
    pub fn plan_after_overflow(&mut self, range: TimeRange, times: &[Timestamp]) -> TimeRange {
        let mut ranks = Vec::from_iter(times.iter().map(|&time| self.get_rank(time)));
        ranks.sort_unstable();
        let (Some(&first), Some(&last)) = (ranks.first(), ranks.last()) else { return range };
        let sample = Sample { rank: first, spacing: (last - first) / ranks.len() as i128 };
        let trend = detect_trend(times);
        let is_reading_order = trend == Some(self.direction);
        if !self.has_overflowed && !is_reading_order {
            self.last_rank = Some(last);
        }

        // In a random order, few messages would precede the nearest of the last overflow.
        let previous_rank =
            self.samples.last().filter(|_| self.was_last_overflow).map(|it| it.rank);
        let nearer_count = previous_rank.map_or(0, |rank| ranks.partition_point(|&it| it < rank));
        let is_far_end_first = nearer_count * 5 >= ranks.len() * 4
            || (trend.is_some() && !is_reading_order)
            || first == last;

        let position = self.get_position(range);
        let edge = if is_far_end_first && position.is_none_or(|position| position < first) {
            self.select_edge_in_gap(position, sample, last)
        } else {
            let percentage = match (self.was_last_overflow, is_reading_order) {
                // These are probably the first messages, so keep most of a page.
                (false, true) => 75,
                // A random sample: the window shrinks to this share of its messages.
                (false, false) => 7,
                (true, _) => 20,
            };
            let index = (self.page_size * percentage / 100).min(ranks.len() - 1);
            ranks[index].max(first + self.precision.as_nanos())
        };

        self.samples.retain(|other| other.rank > first);
        self.samples.push(sample);
        self.credit = self.credit.saturating_sub(times.len());
        self.cap = 2 * self.page_size;
        self.empty_count = 0;
        self.has_overflowed = true;
        self.was_last_overflow = true;
        self.build_window(range, edge)
    }

    /// Chooses an edge in the gap before `sample`, which holds an unknown number of messages.
    fn select_edge_in_gap(&self, position: Option<i128>, sample: Sample, last_rank: i128) -> i128 {
        if sample.spacing == 0 && !self.was_last_overflow {
            return sample.rank;
        }
        let earliest_rank = self.guess_earliest_rank(sample.rank, last_rank);
        let Some(position) = position else { return earliest_rank };

        let gap = sample.rank - position;
        let page_width = sample.spacing * (self.page_size * 4 / 5) as i128;
        if gap <= page_width {
            sample.rank
        } else if self.empty_count > 0 {
            // The position is in a silence, whose end is found by bisection.
            earliest_rank.max(position + gap / 2)
        } else {
            position + page_width.clamp(gap / MAX_GAP_DIVISOR, gap / 2)
        }
    }

    /// Where the messages probably begin at the earliest, if no more is known than that they extend
    /// from `first_rank` to `last_rank` or beyond. It crosses a silence of years in a few steps.
    fn guess_earliest_rank(&self, first_rank: i128, last_rank: i128) -> i128 {
        let extent = last_rank.max(self.last_rank.unwrap_or(last_rank)) - first_rank;
        first_rank - EMPTY_GROWTH * extent.max(SECOND)
    }

    /// Returns the next window of `range`, which is what remains after the complete `window`. That
    /// had messages with `times`, and `max_items` more are needed.
    pub fn plan_after_completion(
        &mut self,
        range: TimeRange,
        window: TimeRange,
        times: &[Timestamp],
        max_items: usize,
    ) -> TimeRange {
        let Some(position) = self.get_position(range) else { return range };
        if self.can_narrow(window) {
            self.width = self.measure_width(window, position, times);
        }
        self.samples.retain(|sample| sample.rank >= position);
        self.credit = self.credit.saturating_add(times.len());
        self.cap = self.credit.saturating_mul(CAP_PER_TARGET).max(4 * self.page_size).min(MAX_CAP);
        self.empty_count = if times.is_empty() { self.empty_count + 1 } else { 0 };
        self.was_last_overflow = false;

        let Some(width) = self.select_width(position, times.len(), max_items) else {
            // One page of the entire range ends the read, or shows where its messages continue.
            self.cap = self.page_size;
            return range;
        };
        let edge = position + width;
        let is_last_window = self.last_rank.take_if(|rank| *rank < edge).is_some();
        if is_last_window { range } else { self.build_window(range, edge) }
    }

    /// The width of a complete window that ends at `edge`, without any long silence at its start.
    fn measure_width(&self, window: TimeRange, edge: i128, times: &[Timestamp]) -> i128 {
        // A window with no bound at its position is wider than any gap.
        let width = self.get_position(window).map_or(i128::from(u64::MAX), |start| edge - start);
        match times.iter().map(|&time| self.get_rank(time)).min() {
            Some(first_rank) if times.len() > 3 => width.min(MAX_GROWTH * (edge - first_rank)),
            _ => width,
        }
    }

    /// Returns `None` after an empty window if no message is known to remain.
    fn select_width(&self, position: i128, last_count: usize, max_items: usize) -> Option<i128> {
        let target = (self.get_cap(max_items) / CAP_PER_TARGET).min(MAX_TARGET);
        let target = target.max((self.page_size * 3).div_ceil(5)) as i128;
        let width = match last_count {
            0 => self.width * EMPTY_GROWTH,
            count => (self.width * target / count as i128).min(self.width * MAX_GROWTH),
        };
        let Some(sample) = self.samples.last() else { return (last_count > 0).then_some(width) };

        let (gap, sample_width) = (sample.rank - position, sample.spacing * target);
        Some(if gap == 0 {
            width.min(sample_width)
        } else if last_count > 0 {
            width
        } else if gap <= sample_width || (self.empty_count > 1 && gap <= width) {
            gap
        } else {
            width
                .min(gap / 2)
                .max(self.guess_earliest_rank(sample.rank, sample.rank + sample_width) - position)
        })
    }

    /// The rank at which the unit of precision that holds `time` begins.
    fn get_rank(&self, time: Timestamp) -> i128 {
        self.round_down(match self.direction {
            Direction::OldestFirst => time.as_nanosecond(),
            Direction::NewestFirst => -time.as_nanosecond() - 1,
        })
    }

    fn round_down(&self, rank: i128) -> i128 {
        rank - rank.rem_euclid(self.precision.as_nanos())
    }

    fn get_position(&self, range: TimeRange) -> Option<i128> {
        match self.direction {
            Direction::OldestFirst => range.start.map(Timestamp::as_nanosecond),
            Direction::NewestFirst => range.end.map(|end| -end.as_nanosecond()),
        }
    }

    /// The part of `range` before `edge`, and at least one unit of precision.
    fn build_window(&self, range: TimeRange, edge: i128) -> TimeRange {
        let min_edge = self.get_position(range).map_or(edge, |it| it + self.precision.as_nanos());
        let edge = self.round_down(edge.max(min_edge));
        let nanoseconds = if self.direction == Direction::OldestFirst { edge } else { -edge };
        let nanoseconds = nanoseconds.max(MIN_TIME.as_nanosecond());
        let time = Timestamp::from_nanosecond(nanoseconds).unwrap_or(Timestamp::MAX);

        let (older, newer) = range.split_at(time);
        match self.direction {
            Direction::OldestFirst
                if range.end.is_none_or(|end| time < end) && time < Timestamp::MAX =>
            {
                older
            }
            Direction::NewestFirst if time > range.start.unwrap_or(MIN_TIME) => newer,
            _ => range,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Direction::*, *};

    fn build_time(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn build_range(start: impl Into<Option<i64>>, end: impl Into<Option<i64>>) -> TimeRange {
        TimeRange { start: start.into().map(build_time), end: end.into().map(build_time) }
    }

    fn plan_overflow(
        direction: Direction,
        range: TimeRange,
        seconds: impl Iterator<Item = i64>,
    ) -> TimeRange {
        Planner::new(direction, 100, 100)
            .plan_after_overflow(range, &Vec::from_iter(seconds.map(build_time)))
    }

    #[test]
    fn overflow_in_the_reading_order_keeps_most_of_a_page() {
        let window = plan_overflow(NewestFirst, TimeRange::default(), (900..1000).rev());
        assert_eq!(window, build_range(925, None));
    }

    #[test]
    fn overflow_in_a_random_order_keeps_the_first_few_messages() {
        let window =
            plan_overflow(OldestFirst, TimeRange::default(), (0..100).map(|n| n * 37 % 100));
        assert_eq!(window, build_range(None, 7));
    }

    #[test]
    fn overflow_in_the_opposite_order_takes_part_of_the_gap() {
        // A page of 100 messages spans 99 s, so 80 messages are expected in 79 s.
        for (gap, expected_end) in [(50, 50), (100, 50), (1000, 79), (32_000, 1000)] {
            let window = plan_overflow(OldestFirst, build_range(0, None), (gap..gap + 100).rev());
            assert_eq!(window, build_range(0, expected_end));
        }
        let window = plan_overflow(OldestFirst, TimeRange::default(), (1000..1100).rev());
        assert_eq!(window, build_range(None, 1000 - 8 * 99));
    }

    #[test]
    fn messages_with_one_time_get_a_window_that_cannot_be_narrowed() {
        for (direction, range) in
            [(OldestFirst, build_range(5, None)), (NewestFirst, build_range(None, 6))]
        {
            let window = plan_overflow(direction, range, [5; 100].into_iter());
            assert_eq!(window, build_range(5, 6));
            assert!(!Planner::new(direction, 100, 100).can_narrow(window));
        }
    }

    #[test]
    fn next_window_follows_the_density_and_grows_at_most_fourfold() {
        for (count, expected_end) in [(1, 500), (60, 210), (500, 200), (1400, 150)] {
            let mut planner = Planner::new(OldestFirst, 100, 100);
            let times = vec![build_time(0); count];
            let window = planner.plan_after_completion(
                build_range(100, None),
                build_range(0, 100),
                &times,
                usize::MAX,
            );
            assert_eq!(window, build_range(100, expected_end), "count = {count}");
        }
    }

    #[test]
    fn cap_is_twice_a_limit_and_at_least_a_page() {
        let planner = Planner::new(OldestFirst, 50, MAX_CAP);
        assert_eq!([6, 300, usize::MAX].map(|limit| planner.get_cap(limit)), [50, 600, MAX_CAP]);
    }
}
