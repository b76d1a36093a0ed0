//! What setting up a device would cost in a first run, whatever this process or an earlier one has already paid for.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::Program;

/// What each step that is costly only once took the first time.
static FIRST_TIMES: Mutex<BTreeMap<String, Duration>> = Mutex::new(BTreeMap::new());
static ACCOUNT: Mutex<Option<Account>> = Mutex::new(None);

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct StartUp {
    /// With compiling.
    pub total: Duration,
    pub compiling: Duration,
    /// Whether any kernel came from the cache, and so was charged what it took when it was compiled.
    pub used_cache: bool,
}

#[derive(Default)]
struct Account {
    /// The time that the charged steps took now, and what they are charged.
    spent: Duration,
    charged: StartUp,
    steps: HashSet<String>,
    programs: HashSet<Program>,
}

/// Runs `set_up`, and returns its time with each step that was cheap only by luck at its first cost.
pub fn measure<T>(set_up: impl FnOnce() -> T) -> (T, StartUp) {
    *lock(&ACCOUNT) = Some(Account::default());
    let clock = Instant::now();
    let made = set_up();
    let elapsed = clock.elapsed();
    let Account { spent, charged, .. } = lock(&ACCOUNT).take().unwrap_or_default();
    (made, StartUp { total: elapsed.saturating_sub(spent) + charged.total, ..charged })
}

/// Runs a step that is costly only once in a process, such as loading a library. Steps must not nest.
pub(super) fn once<T>(name: &str, step: impl FnOnce() -> T) -> T {
    let clock = Instant::now();
    let made = step();
    let spent = clock.elapsed();
    let first = *lock(&FIRST_TIMES).entry(name.into()).or_insert(spent);
    if let Some(account) = lock(&ACCOUNT).as_mut().filter(|account| !account.steps.contains(name)) {
        account.steps.insert(name.into());
        account.spent += spent;
        account.charged.total += first;
    }
    made
}

/// One program's compilation, now or in an earlier run.
pub(super) struct Compilation<'a> {
    pub program: &'a Program,
    pub cost: Duration,
    pub was_cached: bool,
}

/// Charges for programs that were fetched in `spent`, and that `threads` threads would compile side by side.
pub(super) fn charge(mut compilations: Vec<Compilation>, threads: usize, spent: Duration) {
    let mut account = lock(&ACCOUNT);
    let Some(account) = account.as_mut() else { return };
    compilations.retain(|compilation| account.programs.insert(compilation.program.clone()));
    let costs = || compilations.iter().map(|compilation| compilation.cost);
    let Some(longest) = costs().max() else { return };
    let cost = longest.max(costs().sum::<Duration>() / threads as u32);
    account.spent += spent;
    account.charged.total += cost;
    account.charged.compiling += cost;
    account.charged.used_cache |= compilations.iter().any(|compilation| compilation.was_cached);
}

fn lock<T>(mutex: &'static Mutex<T>) -> MutexGuard<'static, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
