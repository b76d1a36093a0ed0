//! A grid cut into strips of rows, each on a card and a stream of its own, with copies of its neighbours' nearest rows.
//!
//! A stencil that was written for one card runs on each strip as if that were the whole grid. Its results near a cut
//! are wrong for as many rows as it reaches, and an exchange mends those.

use std::ops::Range;

use bytemuck::Pod;

use super::{Address, Buffer, Gpu, Signal};
use crate::error::Result;

pub struct Strip<T> {
    pub gpu: Gpu,
    /// Its own rows of the grid, and those with its halos.
    pub owned: Range<usize>,
    pub held: Range<usize>,
    /// A step reads one and writes the other.
    pub copies: [Buffer<T>; 2],
    width: usize,
    signal: Signal,
}

impl<T: Pod> Strip<T> {
    /// `row` counts from the top of the grid.
    pub fn row(&self, copy: usize, row: usize) -> Address<'_> {
        self.copies[copy].at((row - self.held.start) * self.width)
    }

    /// Queues a copy of the rows that it owns among another strip's halo.
    pub fn send(&self, copy: usize, to: &Self, stream: &Gpu) -> Result<()> {
        let rows = self.owned.start.max(to.held.start)..self.owned.end.min(to.held.end);
        to.row(copy, rows.start).copy_from(self.row(copy, rows.start), self.bytes(&rows), stream)
    }

    fn bytes(&self, rows: &Range<usize>) -> usize {
        rows.len() * self.width * size_of::<T>()
    }
}

pub struct Strips<T> {
    pub all: Vec<Strip<T>>,
    /// The stream of the card that has the whole grid.
    home: Gpu,
    begun: Signal,
}

impl<T: Pod> Strips<T> {
    /// Each cut is at a multiple of `halo`. A grid with too few rows uses only the first cards.
    pub fn new(home: &Gpu, cards: &[usize], [rows, width]: [usize; 2], halo: usize) -> Result<Self> {
        let gpus = cards.iter().map(|&card| Gpu::open(card)).collect::<Result<Vec<_>>>()?;
        let (bands, mut all) = ((rows / halo).max(1), Vec::new());
        let count = gpus.len().min(bands);
        let cut = |part: usize| if part == count { rows } else { bands * part / count * halo };
        for (part, gpu) in gpus.into_iter().take(count).enumerate() {
            let owned = cut(part)..cut(part + 1);
            let held = owned.start.saturating_sub(halo)..rows.min(owned.end + halo);
            let copies = [Buffer::zeroed(&gpu, held.len() * width)?, Buffer::zeroed(&gpu, held.len() * width)?];
            all.push(Strip { signal: Signal::new(&gpu)?, gpu, owned, held, copies, width });
        }
        Ok(Self { all, home: home.clone(), begun: Signal::new(home)? })
    }

    /// Fills each strip's first copy, after the home stream's work so far.
    pub fn scatter(&self, grid: &Buffer<u8>) -> Result<()> {
        self.begun.raise(&self.home)?;
        self.all.iter().try_for_each(|strip| {
            self.begun.hold(&strip.gpu)?;
            let from = grid.at(strip.bytes(&(0..strip.held.start)));
            strip.row(0, strip.held.start).copy_from(from, strip.bytes(&strip.held), &strip.gpu)
        })
    }

    /// Renews the halos of one copy.
    pub fn exchange(&self, copy: usize) -> Result<()> {
        // The step wrote the halos too, so it must end before they are written again.
        self.meet()?;
        for [upper, lower] in self.all.array_windows() {
            upper.send(copy, lower, &upper.gpu)?;
            lower.send(copy, upper, &lower.gpu)?;
        }
        self.meet()
    }

    /// Holds back each strip's later work until its neighbours have done theirs so far.
    fn meet(&self) -> Result<()> {
        self.all.iter().try_for_each(|strip| strip.signal.raise(&strip.gpu))?;
        self.all.array_windows().try_for_each(|[a, b]| a.signal.hold(&b.gpu).and(b.signal.hold(&a.gpu)))
    }

    /// Puts the grid together, before the home stream's later work.
    pub fn gather(&self, copy: usize, grid: &Buffer<u8>) -> Result<()> {
        self.all.iter().try_for_each(|strip| {
            let to = grid.at(strip.bytes(&(0..strip.owned.start)));
            to.copy_from(strip.row(copy, strip.owned.start), strip.bytes(&strip.owned), &strip.gpu)?;
            strip.signal.raise(&strip.gpu)?;
            strip.signal.hold(&self.home)
        })
    }
}
