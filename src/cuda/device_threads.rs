//! A thread to each card. One thread for all would launch in turn, and NCCL's graphs could then deadlock.

use std::any::Any;
use std::cell::RefCell;
use std::marker::PhantomData;

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::{Error, Result, catch_panic};

thread_local! {
    static STATE: RefCell<Option<Box<dyn Any>>> = RefCell::default();
}

/// Each thread keeps a `T` that never leaves it, as kernels and graphs must not.
pub struct DeviceThreads<T> {
    pool: ThreadPool,
    state: PhantomData<fn() -> T>,
}

impl<T: 'static> DeviceThreads<T> {
    /// `make` is given each thread's number, its rank.
    pub fn new(count: usize, make: impl Fn(usize) -> Result<T> + Sync) -> Result<Self> {
        let pool = ThreadPoolBuilder::new().num_threads(count).build();
        let pool = pool.map_err(|error| Error::Failed(format!("cannot start a thread for each card: {error}")))?;
        let device_threads = Self { pool, state: PhantomData };
        device_threads.broadcast(|rank, state| make(rank).map(|made| *state = Some(Box::new(made))))?;
        Ok(device_threads)
    }

    /// Runs `work` on all threads at once, and waits. The results are in the order of the ranks.
    pub fn each<R: Send>(&self, work: impl Fn(usize, &mut T) -> Result<R> + Sync) -> Result<Vec<R>> {
        self.broadcast(|rank, state| {
            work(rank, state.as_mut().and_then(|state| state.downcast_mut()).expect("`new` gave each thread its state"))
        })
    }
}

impl<T> DeviceThreads<T> {
    fn broadcast<R: Send>(
        &self,
        work: impl Fn(usize, &mut Option<Box<dyn Any>>) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let on_thread = |rank| STATE.with_borrow_mut(|state| catch_panic(|| work(rank, state)));
        self.pool.broadcast(|thread| on_thread(thread.index())).into_iter().collect()
    }
}

impl<T> Drop for DeviceThreads<T> {
    /// The pool does not wait for its threads to end, and the cards' memory must be free before the next device asks.
    fn drop(&mut self) {
        self.pool.broadcast(|_| drop(STATE.take()));
    }
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;
    use std::sync::{Arc, Barrier};

    use super::*;

    #[test]
    fn each_thread_keeps_its_own_state_and_all_run_at_once() {
        let barrier = Arc::new(Barrier::new(3));
        let device_threads = DeviceThreads::new(3, |rank| Ok((Rc::new(10 * rank), barrier.clone()))).unwrap();
        let meet = |rank, (number, barrier): &mut (Rc<usize>, Arc<Barrier>)| {
            barrier.wait();
            Ok(**number + rank)
        };
        assert_eq!(device_threads.each(meet), Ok(vec![0, 11, 22]));
        drop(device_threads);
        assert_eq!(Arc::strong_count(&barrier), 1);
    }

    #[test]
    fn one_failure_fails_the_call() {
        let fail = |rank| if rank == 1 { Err(Error::Failed("no".into())) } else { Ok(()) };
        assert!(DeviceThreads::new(2, fail).is_err());
        assert_eq!(DeviceThreads::new(2, Ok).unwrap().each(|rank, _| fail(rank)), Err(Error::Failed("no".into())));
    }
}
