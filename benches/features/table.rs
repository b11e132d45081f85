//! The table of features by interface and size.

use std::time::Duration;

use crate::{
    common,
    measurement::{Operation, assert_workers_are_measured, build_operation, measure_operations},
    workspace::Workspace,
};

const INTERFACES: [&str; 3] = ["async", "blocking", "toolkit"];
const SIZE_FACTOR: usize = 10;
const REPORTED_RATIO_COUNT: usize = 5;

/// The cost of one iteration.
pub struct Cost {
    cpu_time: Duration,
    request_count: usize,
}

/// One feature through each interface that has it, in the order of `INTERFACES`.
pub struct Feature<'a> {
    workspace: &'a Workspace,
    operations: Vec<Operation<'a>>,
}

impl<'a> Feature<'a> {
    pub fn new(
        workspace: &'a Workspace,
        run_async: impl AsyncFnMut() + 'a,
        run_blocking: impl FnMut() + 'a,
    ) -> Self {
        let operations =
            vec![build_async_operation(workspace, run_async), build_operation(run_blocking)];
        Self { workspace, operations }
    }

    pub fn add_toolkit(mut self, run_toolkit: impl AsyncFnMut() + 'a) -> Self {
        self.operations.push(build_async_operation(self.workspace, run_toolkit));
        self
    }

    /// Measures with open connections and warm caches.
    pub fn measure_costs(mut self) -> Vec<Cost> {
        let get_request_count = || self.workspace.fake.requests().len();
        let request_counts = Vec::from_iter(self.operations.iter_mut().map(|operation| {
            operation(1);
            let initial_count = get_request_count();
            operation(1);
            get_request_count() - initial_count
        }));
        assert_workers_are_measured();
        let costs = measure_operations(&mut self.operations).into_iter().zip(request_counts);
        costs.map(|(cpu_time, request_count)| Cost { cpu_time, request_count }).collect()
    }
}

fn build_async_operation<'a>(
    workspace: &'a Workspace,
    mut run_iteration: impl AsyncFnMut() + 'a,
) -> Operation<'a> {
    Box::new(move |iteration_count| {
        workspace.runtime.block_on(async {
            for _ in 0..iteration_count {
                run_iteration().await;
            }
        })
    })
}

/// Ratios of CPU times, each with its label.
#[derive(Default)]
pub struct Table {
    interface_ratios: Vec<(f64, String)>,
    size_ratios: Vec<(f64, String)>,
}

pub fn print_header() {
    println!("\nmedian client CPU time (request count), and its ratio to the async interface's");
    let columns = INTERFACES.map(|interface| format!("{interface:>10}{:16}", "")).concat();
    println!("  {:52} {:>6}{}", "", "size", columns.trim_end());
}

impl Table {
    /// Prints a row for `typical_size` and one for `SIZE_FACTOR` times that.
    pub fn add_feature(
        &mut self,
        name: &str,
        typical_size: usize,
        measure_size: impl Fn(usize) -> Vec<Cost>,
    ) {
        if !common::is_selected(name) {
            return;
        }
        let rows = [(name, typical_size), ("", typical_size * SIZE_FACTOR)];
        let [small_costs, large_costs] = rows.map(|(label, size)| {
            let costs = measure_size(size);
            let mut row = format!("  {label:52} {size:>6}");
            for (Cost { cpu_time, request_count }, interface) in costs.iter().zip(INTERFACES) {
                let ratio = cpu_time.div_duration_f64(costs[0].cpu_time);
                row +=
                    &format!("{cpu_time:>10.1?} {:7}{ratio:6.1}x ", format!("({request_count})"));
                self.interface_ratios.push((ratio, format!("{name} = {size}, {interface}")));
            }
            println!("{}", row.trim_end());
            costs
        });
        for ((small, large), interface) in small_costs.iter().zip(large_costs).zip(INTERFACES) {
            let ratio = large.cpu_time.div_duration_f64(small.cpu_time);
            self.size_ratios.push((ratio, format!("{name}, {interface}")));
        }
    }

    pub fn print_largest_ratios(self) {
        for (title, mut ratios) in [
            ("to the async interface".to_owned(), self.interface_ratios),
            (format!("between sizes, where {SIZE_FACTOR}x is linear"), self.size_ratios),
        ] {
            println!("\nlargest ratios {title}");
            ratios.sort_by(|a, b| b.0.total_cmp(&a.0));
            for (ratio, label) in ratios.iter().take(REPORTED_RATIO_COUNT) {
                println!("  {ratio:6.1}x  {label}");
            }
        }
    }
}
