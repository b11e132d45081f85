//! Client CPU for each feature, through the async, blocking and toolkit interfaces, at a typical
//! size and at ten times that. A second table has the functions that do no I/O.
//!
//! Calls go to `FakeChat` in this process. Its thread's CPU time is excluded, which needs Linux.

mod common;
#[path = "features/local.rs"]
mod local;
#[path = "features/lookups.rs"]
mod lookups;
#[path = "features/measurement.rs"]
mod measurement;
#[path = "features/reads.rs"]
mod reads;
#[path = "features/table.rs"]
mod table;
#[path = "features/workspace.rs"]
mod workspace;
#[path = "features/writes.rs"]
mod writes;

fn main() {
    let mut table = table::Table::default();
    table::print_header();
    reads::measure_reads(&mut table);
    lookups::measure_lookups(&mut table);
    writes::measure_writes(&mut table);
    table.print_largest_ratios();
    local::measure_local_functions();
}
