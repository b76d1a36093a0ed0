//! A thread to each card. One thread for all would launch in turn, and NCCL's graphs could then deadlock.

use std::any::Any;
use std::cell::RefCell;
use std::marker::PhantomData;

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::{Error, Result, catch_panic};

thread_local! {
    static GUEST: RefCell<Option<Box<dyn Any>>> = RefCell::default();
}

/// Each thread keeps a `T` that never leaves it, as kernels and graphs must not.
pub struct Hosts<T> {
    pool: ThreadPool,
    guest: PhantomData<fn() -> T>,
}

impl<T: 'static> Hosts<T> {
    /// `make` is given each thread's number, its rank.
    pub fn new(count: usize, make: impl Fn(usize) -> Result<T> + Sync) -> Result<Self> {
        let pool = ThreadPoolBuilder::new().num_threads(count).build();
        let pool = pool.map_err(|error| Error::Failed(format!("cannot start a thread for each card: {error}")))?;
        let hosts = Self { pool, guest: PhantomData };
        hosts.broadcast(|rank, guest| make(rank).map(|made| *guest = Some(Box::new(made))))?;
        Ok(hosts)
    }

    /// Runs `work` on all threads at once, and waits. The results are in the order of the ranks.
    pub fn each<R: Send>(&self, work: impl Fn(usize, &mut T) -> Result<R> + Sync) -> Result<Vec<R>> {
        self.broadcast(|rank, guest| {
            work(rank, guest.as_mut().and_then(|guest| guest.downcast_mut()).expect("`new` gave each thread a guest"))
        })
    }
}

impl<T> Hosts<T> {
    fn broadcast<R: Send>(
        &self,
        work: impl Fn(usize, &mut Option<Box<dyn Any>>) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let on_thread = |rank| GUEST.with_borrow_mut(|guest| catch_panic(|| work(rank, guest)));
        self.pool.broadcast(|thread| on_thread(thread.index())).into_iter().collect()
    }
}

impl<T> Drop for Hosts<T> {
    /// The pool does not wait for its threads to end, and the cards' memory must be free before the next device asks.
    fn drop(&mut self) {
        self.pool.broadcast(|_| drop(GUEST.take()));
    }
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;
    use std::sync::{Arc, Barrier};

    use super::*;

    #[test]
    fn each_thread_keeps_its_own_guest_and_all_run_at_once() {
        let barrier = Arc::new(Barrier::new(3));
        let hosts = Hosts::new(3, |rank| Ok((Rc::new(10 * rank), barrier.clone()))).unwrap();
        let meet = |rank, (number, barrier): &mut (Rc<usize>, Arc<Barrier>)| {
            barrier.wait();
            Ok(**number + rank)
        };
        assert_eq!(hosts.each(meet), Ok(vec![0, 11, 22]));
        drop(hosts);
        assert_eq!(Arc::strong_count(&barrier), 1);
    }

    #[test]
    fn one_failure_fails_the_call() {
        let fail = |rank| if rank == 1 { Err(Error::Failed("no".into())) } else { Ok(()) };
        assert!(Hosts::new(2, fail).is_err());
        assert_eq!(Hosts::new(2, Ok).unwrap().each(|rank, _| fail(rank)), Err(Error::Failed("no".into())));
    }
}
