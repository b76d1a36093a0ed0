use std::panic::{AssertUnwindSafe, catch_unwind};

use proptest::collection::vec;
use proptest::prelude::*;

use super::*;
use crate::testing::seeded;

const CELLS: usize = 6;
const STEPS: usize = 15;

fn cell(row: usize) -> Region {
    Region { matrix: 0, rows: row..row + 1, columns: 0..1 }
}

fn mixed(from: f32, to: f32, step: usize) -> f32 {
    (3.0 * from + 5.0 * to + step as f32 + 1.0) % 1009.0
}

proptest! {
    #![proptest_config(seeded(40))]

    /// A stall sends the others to sleep, and a team that is never fast enough then gives way.
    #[test]
    fn the_outcome_is_that_of_the_list_in_order(
        rounds in vec(vec((0..3usize, 0..CELLS, 1..CELLS), 1..12), 1..3),
        stalled_step in 0..2 * STEPS,
    ) {
        let task = |&(thread, from, on): &(usize, usize, usize)| {
            Task { thread, job: (), reads: vec![cell(from)], writes: vec![cell((from + on) % CELLS)] }
        };
        let tasks = rounds.iter().map(|round| round.iter().map(task).collect()).collect();
        let mut schedule = Schedule::new(3, tasks, Duration::ZERO).unwrap();
        let mut matrices = [Matrix::zeros(CELLS, 1)];
        schedule.run(&mut [(); 3], &mut matrices, STEPS, |(), step, (), mut operands| {
            if (stalled_step..stalled_step + 4).contains(&step) {
                std::thread::sleep(Duration::from_millis(2));
            }
            let (from, mut to) = (operands.read(), operands.write());
            to.set(0, 0, mixed(from.get(0, 0), to.view().get(0, 0), step));
        });
        let mut expected = [0.0; CELLS];
        for step in 0..STEPS {
            for &(_, from, on) in &rounds[step % rounds.len()] {
                let to = (from + on) % CELLS;
                expected[to] = mixed(expected[from], expected[to], step);
            }
        }
        prop_assert_eq!(std::array::from_fn(|row| matrices[0].view().get(row, 0)), expected);
    }
}

#[test]
fn a_panic_on_any_thread_ends_the_run() {
    let task = |thread| Task { thread, job: thread, reads: vec![], writes: vec![cell(0)] };
    let mut schedule = Schedule::new(3, vec![(0..3).map(task).collect()], Duration::MAX).unwrap();
    for faulty in 0..3 {
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            schedule.run(&mut [(); 3], &mut [Matrix::zeros(1, 1)], 5, |(), step, &thread, _| {
                assert_ne!((step, thread), (2, faulty), "a planted fault");
            });
        }));
        assert!(outcome.is_err());
    }
}

#[test]
#[should_panic(expected = "regions overlap")]
fn a_task_may_not_read_what_it_writes() {
    let task = Task { thread: 0, job: (), reads: vec![cell(0)], writes: vec![cell(0)] };
    let _ = Schedule::new(1, vec![vec![task]], Duration::MAX);
}
