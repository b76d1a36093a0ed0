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
    #![proptest_config(seeded(100))]

    /// A stall sends the others to sleep, and threads that are never fast enough then fall back to one.
    #[test]
    fn the_outcome_is_that_of_the_list_in_order(
        rounds in vec(vec((0..3usize, any::<bool>(), 0..CELLS, 1..CELLS), 1..12), 1..3),
        stalled_step in 0..2 * STEPS,
    ) {
        let task = |&(thread, may_move, from, on): &(usize, bool, usize, usize)| {
            let stealable = may_move.then_some(thread);
            Task { thread, stealable, job: (), reads: vec![cell(from)], writes: vec![cell((from + on) % CELLS)] }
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
            for &(.., from, on) in &rounds[step % rounds.len()] {
                let to = (from + on) % CELLS;
                expected[to] = mixed(expected[from], expected[to], step);
            }
        }
        prop_assert_eq!(std::array::from_fn(|row| matrices[0].view().get(row, 0)), expected);
    }
}

/// Each group takes the first cell through a cell of its own twice, and the last thread then takes in all of those.
fn groups_between_tasks() -> Vec<Task<()>> {
    let task = |thread, stealable, from, to| Task {
        thread,
        stealable,
        job: (),
        reads: vec![cell(from)],
        writes: vec![cell(to)],
    };
    let groups = (1..CELLS).flat_map(|own| [0, 1].map(|_| task(own / 2, Some(own), 0, own)));
    groups.chain((1..CELLS).map(|own| task(2, None, own, 0))).collect()
}

#[test]
fn groups_leave_a_slow_thread_and_keep_their_outcome() {
    let mut expected = [0.0; CELLS];
    for (step, task) in (0..STEPS).flat_map(|step| groups_between_tasks().into_iter().map(move |task| (step, task))) {
        let (from, to) = (task.reads[0].rows.start, task.writes[0].rows.start);
        expected[to] = mixed(expected[from], expected[to], step);
    }
    // With no time allowed, the parallel run is also cancelled, and one thread finishes what is left.
    for alone in [Duration::MAX, Duration::ZERO] {
        let mut schedule = Schedule::new(3, vec![groups_between_tasks()], alone).unwrap();
        let (mut states, mut matrices) = ([(false, 0), (true, 0), (false, 0)], [Matrix::zeros(CELLS, 1)]);
        schedule.run(&mut states, &mut matrices, STEPS, |(slow, tasks), step, (), mut operands| {
            std::thread::sleep(Duration::from_millis(if *slow { 3 } else { 0 }));
            *tasks += 1;
            let (from, mut to) = (operands.read(), operands.write());
            to.set(0, 0, mixed(from.get(0, 0), to.view().get(0, 0), step));
        });
        assert_eq!(std::array::from_fn(|row| matrices[0].view().get(row, 0)), expected);
        assert!(alone.is_zero() || states[1].1 < 4 * STEPS, "the slow thread kept both its groups");
    }
}

#[test]
fn a_panic_on_any_thread_ends_the_run() {
    let task = |thread| Task { thread, stealable: None, job: thread, reads: vec![], writes: vec![cell(0)] };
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
    let task = Task { thread: 0, stealable: None, job: (), reads: vec![cell(0)], writes: vec![cell(0)] };
    let _ = Schedule::new(1, vec![vec![task]], Duration::MAX);
}

#[test]
fn contention_brings_the_serial_fallback_even_in_runs_of_one_step() {
    let task = |thread| Task { thread, stealable: None, job: (), reads: vec![], writes: vec![cell(thread)] };
    let mut schedule = Schedule::new(2, vec![(0..2).map(task).collect()], Duration::ZERO).unwrap();
    let (leader, mut tasks_led) = (std::thread::current().id(), [0; 2]);
    for _ in 0..2 {
        schedule.run(&mut tasks_led, &mut [Matrix::zeros(2, 1)], 1, |led, _, (), _| {
            if std::thread::current().id() == leader {
                *led += 1;
            } else {
                std::thread::sleep(Duration::from_millis(20));
            }
        });
    }
    assert_eq!(tasks_led, [2, 1]);
}
