//! Blocks, their candidates, and the order in which ties are won.

use std::ops::RangeInclusive;

use crate::workloads::simple::Array;

pub const BLOCK: usize = 16;

#[derive(Clone, Copy)]
pub struct Search {
    /// Both are whole blocks.
    pub width: usize,
    pub height: usize,
    pub frames: usize,
    pub range: usize,
}

/// A block's top left pixel. Its frame is never the first.
#[derive(Clone, Copy)]
pub struct Block {
    pub frame: usize,
    pub y: usize,
    pub x: usize,
}

/// A cost above a candidate's rank, so that the least is the winner. (0, 0) ranks first, then the rest in raster order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Match(pub u32);

impl Match {
    /// No cost is this high.
    pub const NONE: Self = Self(0xffff << 16);

    pub fn cost(self) -> u16 {
        (self.0 >> 16) as u16
    }
}

impl Search {
    pub fn columns(self) -> usize {
        self.width / BLOCK
    }

    pub fn rows(self) -> usize {
        self.height / BLOCK
    }

    pub fn blocks(self) -> usize {
        (self.frames - 1) * self.rows() * self.columns()
    }

    /// The offsets along one axis, from `-range` to `range`.
    pub fn side(self) -> usize {
        2 * self.range + 1
    }

    /// Roughly a block's operations.
    pub fn cost(self) -> usize {
        BLOCK * self.side() * self.side()
    }

    pub fn block(self, index: usize) -> Block {
        let row = index / self.columns();
        Block { frame: 1 + row / self.rows(), y: row % self.rows() * BLOCK, x: index % self.columns() * BLOCK }
    }

    /// The offsets that keep a block at `start` inside `length`.
    #[inline]
    pub fn offsets(self, start: usize, length: usize) -> RangeInclusive<isize> {
        -(start.min(self.range) as isize)..=(length - BLOCK - start).min(self.range) as isize
    }

    pub fn candidates(self, block: Block) -> impl Iterator<Item = [isize; 2]> {
        self.offsets(block.y, self.height).flat_map(move |dy| self.offsets(block.x, self.width).map(move |dx| [dx, dy]))
    }

    #[inline]
    pub fn matching(self, cost: u32, [dx, dy]: [isize; 2]) -> Match {
        let raster = (dy + self.range as isize) * self.side() as isize + dx + self.range as isize;
        Match(cost << 16 | if dx == 0 && dy == 0 { 0 } else { raster as u32 + 1 })
    }

    pub fn vector(self, found: Match) -> [isize; 2] {
        let Some(raster) = (found.0 as usize & 0xffff).checked_sub(1) else { return [0, 0] };
        [raster % self.side(), raster / self.side()].map(|place| place as isize - self.range as isize)
    }

    /// Where the block starts among all frames, and where its candidate does.
    #[inline]
    pub fn places(self, block: Block, [dx, dy]: [isize; 2]) -> [usize; 2] {
        let here = (block.frame * self.height + block.y) * self.width + block.x;
        [here, (here - self.height * self.width).wrapping_add_signed(dy * self.width as isize + dx)]
    }

    /// The candidate with its sum of absolute differences.
    #[inline]
    pub fn compare(self, luma: &[u8], block: Block, vector: [isize; 2]) -> Match {
        let ([here, there], mut sad) = (self.places(block, vector), 0);
        for row in 0..BLOCK {
            let [a, b] = [here, there].map(|start| &luma[start + row * self.width..][..BLOCK]);
            sad += a.iter().zip(b).map(|(&a, &b)| (i32::from(a) - i32::from(b)).unsigned_abs()).sum::<u32>();
        }
        self.matching(sad, vector)
    }

    /// Into `vectors` and `sad`.
    pub fn write(self, matches: &[Match], outputs: &mut [Array]) {
        for (to, &found) in outputs[0].values_mut::<i8>().chunks_mut(2).zip(matches) {
            to.copy_from_slice(&self.vector(found).map(|offset| offset as i8));
        }
        outputs[1].values_mut::<u16>().iter_mut().zip(matches).for_each(|(to, found)| *to = found.cost());
    }
}
