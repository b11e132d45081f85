//! Decides where to divide a conversation's time range, from the times seen so far. No I/O.
//!
//! Each split wastes half a request on average, or a full one if nothing lies beyond it. The
//! constants balance that against idle readers, over the distributions of messages in
//! `benches/wall_time.rs`.

use std::collections::VecDeque;

use jiff::{SignedDuration, Timestamp};

use super::range::TimeRange;
use crate::clock::{PRECISIONS, infer_precision, round_down};

/// How many pages of messages a partition keeps when it is split.
const PAGES_TO_KEEP: f64 = 20.0;
/// A partition with fewer remaining pages is not worth splitting.
const MIN_PAGES: f64 = 3.0;
/// How many of a partition's latest pages are used to estimate its message density.
const RECENT_PAGES: usize = 3;

/// The range that one reader yields, and how far that reader has come.
#[derive(Default)]
pub(in crate::pagination) struct Partition {
    pub range: TimeRange,
    /// Older messages belong to another partition.
    has_older_partition: bool,
    last_time: Option<Timestamp>,
    /// The time at which each of the latest pages began.
    page_starts: VecDeque<Timestamp>,
    split_count: u32,
    has_read_since_split: bool,
}

impl Partition {
    pub fn new(range: TimeRange) -> Self {
        Self { range, ..Self::default() }
    }

    /// Whether the reader has passed its start, into another partition.
    pub fn is_exhausted(&self) -> bool {
        let times = self.last_time.zip(self.range.start);
        self.has_older_partition && times.is_some_and(|(last_time, start)| last_time < start)
    }

    /// Moves everything before `split_point` into a new partition.
    pub fn split_off(&mut self, split_point: Timestamp) -> Self {
        let (older, newer) = self.range.split_at(split_point);
        let has_older_partition = std::mem::replace(&mut self.has_older_partition, true);
        self.range = newer;
        self.split_count += 1;
        self.has_read_since_split = false;
        Self { has_older_partition, ..Self::new(older) }
    }
}

/// What the pages so far show about the density and the precision of the times.
pub(in crate::pagination) struct Partitioner {
    page_count: u32,
    newest_time: Option<Timestamp>,
    precision: SignedDuration,
}

impl Partitioner {
    pub fn new() -> Self {
        Self { page_count: 0, newest_time: None, precision: PRECISIONS[0] }
    }

    /// Records one page of a partition, which is in newest-first order.
    pub fn observe_page(&mut self, partition: &mut Partition, times: &[Timestamp]) {
        self.page_count += 1;
        let Some(&first) = times.first() else { return };
        self.newest_time = Some(self.newest_time.map_or(first, |time| time.max(first)));
        partition.has_read_since_split = true;
        partition.page_starts.push_back(partition.last_time.unwrap_or(first));
        partition.page_starts.drain(..partition.page_starts.len().saturating_sub(RECENT_PAGES));
        partition.last_time = times.last().copied();
        self.precision = times.iter().copied().map(infer_precision).fold(self.precision, Ord::min);
    }

    /// The index of the partition that would gain most from a second reader, and its split point.
    pub fn select_split<'a>(
        &self,
        partitions: impl Iterator<Item = &'a Partition>,
    ) -> Option<(usize, Timestamp)> {
        // A read of one or two pages must cost nothing extra.
        if self.page_count < 2 {
            return None;
        }
        let splits =
            partitions.enumerate().filter_map(|(index, it)| Some((index, self.score_split(it)?)));
        let (index, (_, split_point)) = splits.max_by(|(_, (a, _)), (_, (b, _))| a.total_cmp(b))?;
        Some((index, split_point))
    }

    /// The priority of splitting this partition, and the split point.
    fn score_split(&self, partition: &Partition) -> Option<(f64, Timestamp)> {
        let Partition { range, has_older_partition, ref page_starts, split_count, .. } = *partition;
        if !partition.has_read_since_split {
            return None;
        }
        let position = partition.last_time?.min(range.end.unwrap_or(Timestamp::MAX));
        let start = range.start.unwrap_or(Timestamp::UNIX_EPOCH);
        let get_seconds_after_position =
            |time: Timestamp| time.duration_since(position).as_secs_f64();

        let mut seconds_per_page =
            get_seconds_after_position(*page_starts.front()?) / page_starts.len() as f64;
        if !has_older_partition {
            // Recent pages may come from a burst, which says little about older history. Use the
            // average of the entire read if that is sparser.
            let total_seconds = get_seconds_after_position(self.newest_time?);
            seconds_per_page = seconds_per_page.max(total_seconds / f64::from(self.page_count));
        }
        let remaining_seconds = -get_seconds_after_position(start);
        let remaining_pages = remaining_seconds / seconds_per_page;
        // Pages whose messages all share one time give no estimate of density.
        if seconds_per_page <= 0.0 || remaining_pages < MIN_PAGES {
            return None;
        }
        // A partition's first pages are often one burst, which overstates its density. So it keeps
        // at least 30% of its time at its first split.
        let min_share = if has_older_partition && split_count == 0 { 0.3 } else { 0.0 };
        let seconds = (PAGES_TO_KEEP * seconds_per_page).max(min_share * remaining_seconds);
        let distance =
            SignedDuration::try_from_secs_f64(seconds.min(remaining_seconds / 2.0)).ok()?;
        // Split strictly before the position, or the new reader would fetch every message with that
        // time again. Round as coarsely as `distance` allows, in case the server truncates a bound.
        let precision = PRECISIONS.into_iter().find(|&precision| precision * 10 <= distance);
        let precision = precision.unwrap_or_default().max(self.precision);
        let split_point =
            round_down(position.checked_sub(distance.max(precision)).ok()?, precision);

        // A partition that outlasted an earlier split has an unreliable estimate, so it gets a
        // lower priority.
        let score = remaining_pages.min(2.0 * PAGES_TO_KEEP) / f64::from(1 + split_count).powi(2);
        (split_point > start)
            .then_some((if has_older_partition { score } else { f64::MAX }, split_point))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two pages of 100 s each.
    const EVEN_PAGES: [[f64; 2]; 2] = [[10_000.0, 9900.0], [9899.0, 9800.0]];

    fn build_time(seconds: f64) -> Timestamp {
        Timestamp::from_millisecond((seconds * 1000.0) as i64).unwrap()
    }

    /// A partition that begins at `start`, and has an older one before it.
    fn build_inner_partition(start: f64, split_count: u32) -> Partition {
        let range = TimeRange { start: Some(build_time(start)), end: None };
        Partition { range, has_older_partition: true, split_count, ..Partition::default() }
    }

    /// Returns the score, and the split point in seconds.
    fn score_after_pages(mut partition: Partition, pages: &[[f64; 2]]) -> Option<(f64, f64)> {
        let mut partitioner = Partitioner::new();
        for page in pages {
            partitioner.observe_page(&mut partition, &page.map(build_time));
        }
        let (score, split_point) = partitioner.score_split(&partition)?;
        Some((score, split_point.as_duration().as_secs_f64()))
    }

    #[test]
    fn first_split_comes_after_two_pages() {
        let (mut partitioner, mut partition) = (Partitioner::new(), Partition::default());
        let splits = EVEN_PAGES.map(|page| {
            partitioner.observe_page(&mut partition, &page.map(build_time));
            partitioner.select_split([&partition].into_iter())
        });
        assert_eq!(splits, [None, Some((0, build_time(7800.0)))]);
    }

    #[test]
    fn oldest_partition_uses_the_reads_average_density_during_a_burst() {
        let pages =
            [[1e5, 96_403.0], [96_403.0, 96_402.0], [96_402.0, 96_401.0], [96_401.0, 96_400.0]];
        assert_eq!(score_after_pages(Partition::default(), &pages), Some((f64::MAX, 78_400.0)));
    }

    #[test]
    fn inner_partition_keeps_20_pages_or_30_percent_and_at_most_half() {
        for (start, split_count, expected) in [
            (0.0, 0, Some((40.0, 6860.0))),
            (0.0, 1, Some((10.0, 7800.0))),
            (9000.0, 0, Some((8.0, 9400.0))),
            (9500.0, 0, Some((3.0, 9650.0))),
            (9501.0, 0, None),
        ] {
            let partition = build_inner_partition(start, split_count);
            assert_eq!(score_after_pages(partition, &EVEN_PAGES), expected, "start = {start}");
        }
    }

    #[test]
    fn pages_of_one_time_are_not_split() {
        assert_eq!(score_after_pages(Partition::default(), &[[5000.0; 2]; 2]), None);
    }

    #[test]
    fn split_point_is_a_whole_second_unless_it_is_within_ten_seconds() {
        for (first, expected) in [(1001.5, 980.0), (1000.75, 995.5)] {
            let split = score_after_pages(Partition::default(), &[[first, 1000.5]]);
            assert_eq!(split, Some((f64::MAX, expected)));
        }
    }

    #[test]
    fn partition_is_exhausted_only_before_its_start_and_if_an_older_one_exists() {
        let mut newest = Partition::new(TimeRange { start: Some(build_time(10.0)), end: None });
        let oldest = newest.split_off(build_time(20.0));
        let middle = newest.split_off(build_time(30.0));
        assert_eq!(newest.split_count, 2);
        for (mut partition, expected) in [(oldest, false), (middle, true), (newest, true)] {
            partition.last_time = partition.range.start;
            assert!(!partition.is_exhausted());
            partition.last_time = Some(build_time(5.0));
            assert_eq!(partition.is_exhausted(), expected);
        }
    }
}
