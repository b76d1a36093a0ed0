//! The filter with a lane to each line of an edge, on bands of macroblock rows.
//!
//! A macroblock's last six rows and columns do not depend on its first edge. So a wrong start dies out within two rows
//! of macroblocks, and a band that begins that much early needs nothing from the band above it.

use fearless_simd::prelude::*;
use fearless_simd::{Level, mask8x16, u8x16, u16x8, u16x16, u32x4, u64x2};

use super::edges::{Edges, MACROBLOCK, Thresholds};
use crate::cpu::{ThreadPool, dispatch, lanes, share};

const WARM_UP_ROWS: usize = 2;
/// The luma rows of a macroblock that the one below it still reads or changes. Chroma has half as many.
const OPEN_ROWS: usize = 4;

/// A macroblock's rows, after the open rows of the one above. A chroma row has 8 blue pixels and then 8 red.
#[derive(Clone, Default)]
struct Tile {
    luma: [[u8; 16]; OPEN_ROWS + MACROBLOCK],
    chroma: [[u8; 16]; (OPEN_ROWS + MACROBLOCK) / 2],
}

pub fn filter(pool: &ThreadPool, level: Level, edges: &Edges, unfiltered: &[u8], frame: &mut [u8]) {
    let (width, count) = (edges.columns * MACROBLOCK, pool.threads().min(edges.rows.div_ceil(WARM_UP_ROWS)));
    let (luma, chroma) = frame.split_at_mut(width * edges.rows * MACROBLOCK);
    let (blue, red) = chroma.split_at_mut(chroma.len() / 2);
    let mut rest = [luma, blue, red];
    // A band writes the open rows above it, and leaves its own last ones to the next.
    let mut bands = Vec::from_iter((0..count).map(|band| {
        let rows = share(edges.rows, 1, count, band);
        let lines =
            rows.len() * MACROBLOCK + OPEN_ROWS * usize::from(band + 1 == count) - OPEN_ROWS * usize::from(band == 0);
        let mut take = |plane: usize, bytes| rest[plane].split_off_mut(..bytes).expect("the bands cover the frame");
        (rows, [take(0, lines * width), take(1, lines * width / 4), take(2, lines * width / 4)])
    }));
    pool.for_rows(&mut bands, 1, usize::MAX, |_, band| {
        let ((rows, planes), mut tiles) = (&mut band[0], vec![Tile::default(); edges.columns + 1]);
        let mut between = vec![0; 2 * MACROBLOCK * edges.columns];
        for y in rows.start.saturating_sub(WARM_UP_ROWS)..rows.end {
            dispatch!(level, simd => filter_row(simd, edges, y, unfiltered, &mut between, &mut tiles));
            if rows.contains(&y) {
                let (first, end) =
                    (if y == 0 { OPEN_ROWS } else { 0 }, if y + 1 == edges.rows { OPEN_ROWS } else { 0 });
                write(&tiles[1..], first..MACROBLOCK + end, planes);
            }
        }
    });
}

/// Takes those lines off the front of each plane.
fn write(tiles: &[Tile], lines: std::ops::Range<usize>, planes: &mut [&mut [u8]; 3]) {
    let mut take =
        |plane: usize, bytes| planes[plane].split_off_mut(..tiles.len() * bytes).expect("the band has the line");
    for line in lines.clone() {
        take(0, 16).as_chunks_mut().0.iter_mut().zip(tiles).for_each(|(to, tile)| *to = tile.luma[line]);
    }
    for (line, plane) in (lines.start / 2..lines.end / 2).flat_map(|line| [(line, 0), (line, 1)]) {
        let pixels = take(1 + plane, 8).as_chunks_mut::<8>().0;
        pixels.iter_mut().zip(tiles).for_each(|(to, tile)| *to = tile.chroma[line].as_chunks().0[plane]);
    }
}

/// The first tile stands left of the frame. `between` is working memory.
#[inline(always)]
fn filter_row<S: Simd>(simd: S, edges: &Edges, y: usize, unfiltered: &[u8], between: &mut [u8], tiles: &mut [Tile]) {
    edges.between_blocks(y, between);
    let (width, area) = (edges.columns * MACROBLOCK, edges.columns * edges.rows * MACROBLOCK * MACROBLOCK);
    for x in 0..edges.columns {
        let [left, tile] = tiles.get_disjoint_mut([x, x + 1]).expect("there is a tile to spare");
        tile.luma.copy_within(MACROBLOCK.., 0);
        tile.chroma.copy_within(MACROBLOCK / 2.., 0);
        for (line, to) in tile.luma[OPEN_ROWS..].iter_mut().enumerate() {
            to.copy_from_slice(&unfiltered[(y * MACROBLOCK + line) * width + 16 * x..][..16]);
        }
        for (line, to) in tile.chroma[OPEN_ROWS / 2..].iter_mut().enumerate() {
            let at = area + (y * 8 + line) * width / 2 + 8 * x;
            to[..8].copy_from_slice(&unfiltered[at..][..8]);
            to[8..].copy_from_slice(&unfiltered[at + area / 4..][..8]);
        }
        // The next row's pixels are contiguous, so each macroblock asks for its share.
        let next = (y + 1) * edges.columns + x;
        (0..4).for_each(|line| lanes::prefetch(unfiltered, 256 * next + 64 * line));
        (0..2).for_each(|plane| lanes::prefetch(unfiltered, area + plane * area / 4 + 64 * next));
        filter_macroblock(simd, edges, [x, y], between.as_chunks().0, left, tile);
    }
}

#[inline(always)]
fn filter_macroblock<S: Simd>(
    simd: S,
    edges: &Edges,
    place: [usize; 2],
    between: &[[u8; 4]],
    left: &mut Tile,
    tile: &mut Tile,
) {
    for axis in 0..2 {
        let mut strengths = [0, 1, 2, 3].map(|row| between[(4 * axis + row) * edges.columns + place[0]]);
        if axis == 0 {
            strengths = bytemuck::cast(turned(simd, u8x16::load_array(simd, bytemuck::cast(strengths))).to_array());
        }
        edges.override_for_intra(place, axis, &mut strengths);
        if strengths == [[0; 4]; 4] {
            continue;
        }
        let (mut across, has_left) = ([[0; 16]; OPEN_ROWS + MACROBLOCK], axis == 0 && strengths[0] != [0; 4]);
        if axis == 0 {
            across[OPEN_ROWS..].copy_from_slice(&transposed(simd, &tile.luma[OPEN_ROWS..]));
        }
        if has_left {
            across[..OPEN_ROWS].copy_from_slice(&last_columns(simd, &left.luma[OPEN_ROWS..]));
        }
        let has_chroma = axis == 0 && [strengths[0], strengths[2]] != [[0; 4]; 2];
        let mut chroma = [[0; 16]; 16];
        if has_chroma {
            chroma[..8].copy_from_slice(&left.chroma[2..]);
            chroma[8..].copy_from_slice(&tile.chroma[2..]);
            chroma = swap_halves(simd, transposed(simd, &chroma));
        }
        let (luma_lines, chroma_lines) =
            if axis == 0 { (&mut across, &mut chroma[6..]) } else { (&mut tile.luma, &mut tile.chroma[..]) };
        for (edge, strengths) in strengths.into_iter().enumerate().filter(|(_, strengths)| *strengths != [0; 4]) {
            filter_edge::<S, 4>(
                simd,
                &mut luma_lines[4 * edge..],
                strengths,
                edges.thresholds(place, axis, edge, false),
            );
            if edge % 2 == 0 {
                filter_edge::<S, 2>(
                    simd,
                    &mut chroma_lines[2 * edge..],
                    strengths,
                    edges.thresholds(place, axis, edge, true),
                );
            }
        }
        if axis == 0 {
            tile.luma[OPEN_ROWS..].copy_from_slice(&transposed(simd, &across[OPEN_ROWS..]));
        }
        if has_left {
            set_last_columns(simd, &across[..OPEN_ROWS], &mut left.luma[OPEN_ROWS..]);
        }
        if has_chroma {
            chroma = transposed(simd, &swap_halves(simd, chroma));
            left.chroma[2..].copy_from_slice(&chroma[..8]);
            tile.chroma[2..].copy_from_slice(&chroma[8..]);
        }
    }
}

#[inline(always)]
fn transposed<S: Simd>(simd: S, rows: &[[u8; 16]]) -> [[u8; 16]; 16] {
    let mut square = [u8x16::splat(simd, 0); 16];
    square.iter_mut().zip(&rows[..16]).for_each(|(vector, row)| *vector = u8x16::load_array_ref(simd, row));
    for _ in 0..4 {
        let before = square;
        for row in 0..8 {
            (square[2 * row], square[2 * row + 1]) = before[row].interleave(before[row + 8]);
        }
    }
    let mut columns = [[0; 16]; 16];
    columns.iter_mut().zip(square).for_each(|(column, vector)| *column = vector.into());
    columns
}

/// The transpose of four bytes by four.
#[inline(always)]
fn turned<S: Simd>(simd: S, square: u8x16<S>) -> u8x16<S> {
    square.swizzle_dyn(u8x16::from_fn(simd, |lane| (lane % 4 * 4 + lane / 4) as u8))
}

/// The transpose of four words by four.
#[inline(always)]
fn crossed<S: Simd>([a, b, c, d]: [u32x4<S>; 4]) -> [u32x4<S>; 4] {
    let ((a, c), (b, d)) = (a.interleave(c), b.interleave(d));
    let ((a, b), (c, d)) = (a.interleave(b), c.interleave(d));
    [a, b, c, d]
}

#[inline(always)]
fn last_columns<S: Simd>(simd: S, rows: &[[u8; 16]]) -> [[u8; 16]; 4] {
    let mut squares = [u32x4::splat(simd, 0); 4];
    for (square, rows) in squares.iter_mut().zip(rows.as_chunks::<4>().0) {
        let ends = u32x4::from_fn(simd, |row| bytemuck::cast::<_, [u32; 4]>(rows[row])[3]);
        *square = turned(simd, ends.bitcast()).bitcast();
    }
    let [a, b, c, d] = crossed(squares);
    bytemuck::cast([a.to_array(), b.to_array(), c.to_array(), d.to_array()])
}

#[inline(always)]
fn set_last_columns<S: Simd>(simd: S, columns: &[[u8; 16]], rows: &mut [[u8; 16]]) {
    let mut words = [u32x4::splat(simd, 0); 4];
    for (words, &column) in words.iter_mut().zip(columns) {
        *words = u32x4::load_array(simd, bytemuck::cast(column));
    }
    for (square, rows) in crossed(words).into_iter().zip(rows.as_chunks_mut::<4>().0) {
        let ends = turned(simd, square.bitcast()).to_array();
        rows.iter_mut().zip(ends.as_chunks::<4>().0).for_each(|(row, end)| row[12..].copy_from_slice(end));
    }
}

/// Between columns by colour that span two macroblocks, and columns by macroblock that span both colours.
#[inline(always)]
fn swap_halves<S: Simd>(simd: S, mut columns: [[u8; 16]; 16]) -> [[u8; 16]; 16] {
    for at in 0..8 {
        let first: u64x2<S> = u8x16::load_array(simd, columns[at]).bitcast();
        let (low, high) = first.interleave(u8x16::load_array(simd, columns[at + 8]).bitcast::<u64x2<S>>());
        (columns[at], columns[at + 8]) = (low.bitcast::<u8x16<S>>().into(), high.bitcast::<u8x16<S>>().into());
    }
    columns
}

/// The edge has `SIDE` lines on each side: 4 in luma, and 2 in chroma.
#[inline(always)]
fn filter_edge<S: Simd, const SIDE: usize>(
    simd: S,
    lines: &mut [[u8; 16]],
    strengths: [u8; 4],
    thresholds: Thresholds,
) {
    let (lines, zero) = (&mut lines[..2 * SIDE], u8x16::splat(simd, 0));
    let mut sides = [[zero; 4]; 2];
    for distance in 0..SIDE {
        sides[0][distance] = u8x16::load_array(simd, lines[SIDE - 1 - distance]);
        sides[1][distance] = u8x16::load_array(simd, lines[SIDE + distance]);
    }
    let ([p, q], Thresholds { alpha, beta, clips: [weak, middle, strong] }) = (sides, thresholds);
    let segments = u8x16::from_fn(simd, |lane| (lane / SIDE % 4) as u8);
    let by_lane = u8x16::load_array(simd, bytemuck::cast([strengths; 4])).swizzle_dyn(segments);
    let (gap, slope) = (distance(p[0], q[0]), distance(p[1], p[0]).max(distance(q[1], q[0])));
    let is_left_alone = gap.simd_ge(alpha) | slope.simd_ge(beta) | by_lane.simd_eq(0);
    let is_rough = [distance(p[2], p[0]).simd_ge(beta), distance(q[2], q[0]).simd_ge(beta)];
    if strengths[0] == 4 {
        let is_narrow = is_left_alone | gap.simd_ge((alpha >> 2) + 2);
        return filter_strongly::<S, SIDE>(
            lines,
            sides,
            is_left_alone,
            [is_narrow | is_rough[0], is_narrow | is_rough[1]],
        );
    }
    let clip = u8x16::load_array(simd, bytemuck::cast([[0, weak, middle, strong]; 4])).swizzle_dyn(by_lane);
    let mut limit = clip + u8::from(SIDE == 2);
    for (side, line) in [(0, SIDE - 2), (1, SIDE + 1)].into_iter().filter(|_| SIDE == 4) {
        let (own, clip) = (sides[side], (is_left_alone | is_rough[side]).select(zero, clip));
        // A mean of complements is rounded down.
        let target = !mean(!own[2], !mean(p[0], q[0]));
        lines[line] = target.max(own[1].saturating_sub(clip)).min(own[1].saturating_add(clip)).into();
        limit += is_rough[side].select(zero, zero + 1);
    }
    // The change, (4 (q0 - p0) + p1 - q1 + 4) >> 3, plus 160. It saturates only far past any limit.
    let change = mean(q[0], !p[0]).saturating_add(mean(mean(p[1], !q[1]) >> 1, (p[0] ^ q[0]) & 1));
    let (limit, none) = (is_left_alone.select(zero, limit), zero + 160);
    let (up, down) = (change.saturating_sub(none).min(limit), none.saturating_sub(change).min(limit));
    lines[SIDE - 1] = p[0].saturating_add(up).saturating_sub(down).into();
    lines[SIDE] = q[0].saturating_add(down).saturating_sub(up).into();
}

/// At strength 4, whose sums need 16 bits.
#[inline(always)]
fn filter_strongly<S: Simd, const SIDE: usize>(
    lines: &mut [[u8; 16]],
    sides: [[u8x16<S>; 4]; 2],
    is_left_alone: mask8x16<S>,
    is_narrow: [mask8x16<S>; 2],
) {
    for side in 0..2 {
        let ([a, b, c, d], other) = (sides[side], sides[1 - side]);
        let line = |distance| if side == 0 { SIDE - 1 - distance } else { SIDE + distance };
        let near = is_left_alone.select(a, mean(b, !mean(!a, !other[1])));
        lines[line(0)] = near.into();
        if SIDE == 4 {
            let (inner, outer) = (widen(a) + widen(b) + widen(other[0]), widen(c));
            let wide = [
                (outer + (inner << 1) + widen(other[1]) + 4) >> 3,
                (outer + inner + 2) >> 2,
                (((widen(d) + outer) << 1) + outer + inner + 4) >> 3,
            ];
            for (distance, kept) in [near, b, c].into_iter().enumerate() {
                let (low, high) = wide[distance].split();
                lines[line(distance)] = is_narrow[side].select(kept, low.relaxed_narrow(high)).into();
            }
        }
    }
}

#[inline(always)]
fn distance<S: Simd>(a: u8x16<S>, b: u8x16<S>) -> u8x16<S> {
    a.max(b) - a.min(b)
}

/// Rounded up. The compiler makes one instruction of it.
#[inline(always)]
fn mean<S: Simd>(a: u8x16<S>, b: u8x16<S>) -> u8x16<S> {
    u8x16::from_fn(a.simd, |lane| ((u16::from(a[lane]) + u16::from(b[lane]) + 1) >> 1) as u8)
}

#[inline(always)]
fn widen<S: Simd>(line: u8x16<S>) -> u16x16<S> {
    let (low, high): (u16x8<S>, u16x8<S>) = line.widen();
    low.combine(high)
}
