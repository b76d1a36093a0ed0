//! H as its lower triangle plus the latest updates, which are folded into it a batch at a time.
//!
//! An iteration then only reads the triangle, and only once: the old direction is `-H g₀`, so the product
//! with the new gradient also gives `H y = H g + direction`. An update is `u sᵀ + s uᵀ`.

use std::ops::Range;
use std::rc::Rc;

use super::{slices, threads_for};
use crate::cpu::{Buffer, Level, Simd64, SpinPool, maths64, prefetch, share, with_simd};
use crate::workloads::bfgs::solver::cpu::{Inverse, Pair, add_scaled};
use crate::workloads::bfgs::solver::memory::BATCH;

/// The triangle is made of squares of this side, stored band by band. Those on the diagonal are whole.
const SIDE: usize = 8;
/// How many squares ahead to fetch: one stream alone leaves the memory idle.
const AHEAD: usize = 8;
/// The columns of squares whose updates stay in L2 during a fold.
const FOLDED_COLUMNS: usize = 64;
const LEAST_SQUARES: usize = 224;

type Piece = [f64; SIDE];
type Square = [Piece; SIDE];
/// A piece of each waiting update's u and s, in turn. Term `t` pairs with term `t ^ 1`.
type Terms = [Piece; 2 * BATCH];

pub struct Triangle {
    level: Level,
    pool: Rc<SpinPool>,
    parts: Vec<Part>,
    terms: Vec<Terms>,
    waiting: usize,
    /// Both are padded with zeros to whole pieces.
    gradient: Vec<Piece>,
    product: Vec<Piece>,
}

/// One thread's bands, and what they add to a product.
struct Part {
    bands: Range<usize>,
    squares: Buffer,
    product: Vec<Piece>,
    /// Of each term with the gradient, over this thread's share of the pieces.
    dots: [f64; 2 * BATCH],
}

fn squares_before(band: usize) -> usize {
    band * (band + 1) / 2
}

impl Triangle {
    pub fn new(weights: usize, level: Level, pool: Rc<SpinPool>) -> Self {
        let pieces = weights.div_ceil(SIDE);
        let threads = threads_for(&pool, squares_before(pieces), LEAST_SQUARES);
        let edge = |part: usize| (pieces as f64 * (part as f64 / threads as f64).sqrt()).round() as usize;
        let parts = (0..threads).map(|part| {
            let bands = edge(part)..edge(part + 1);
            let squares = Buffer::zeros(2 * SIDE * SIDE * (squares_before(bands.end) - squares_before(bands.start)));
            Part { product: vec![[0.0; SIDE]; bands.end], bands, squares, dots: [0.0; 2 * BATCH] }
        });
        let [gradient, product] = [(); 2].map(|()| vec![[0.0; SIDE]; pieces]);
        Self {
            level,
            pool,
            parts: parts.collect(),
            terms: vec![[[0.0; SIDE]; 2 * BATCH]; pieces],
            waiting: 0,
            gradient,
            product,
        }
    }

    /// Sets `product` to H times `gradient`.
    fn multiply(&mut self) {
        let Self { level, pool, parts, terms, gradient, .. } = self;
        let (level, threads, folds) = (*level, parts.len(), self.waiting == BATCH);
        self.waiting %= BATCH;
        let live = 2 * self.waiting;
        pool.run(parts, |thread, part| {
            with_simd!(level, |s| {
                if folds {
                    part.fold(s, terms);
                }
                part.multiply(s, gradient);
                let own = share(terms.len(), 1, threads, thread);
                part.dots = dots(s, &terms[own.clone()], &gradient[own], live);
            });
        });
        let dots: [f64; 2 * BATCH] = std::array::from_fn(|term| parts.iter().map(|part| part.dots[term ^ 1]).sum());
        pool.run(&mut slices(self.product.as_flattened_mut(), threads), |_, (first, sum)| {
            with_simd!(level, |_simd| {
                for (sum, terms) in sum.as_chunks_mut::<SIDE>().0.iter_mut().zip(&terms[*first / SIDE..]) {
                    *sum = [0.0; SIDE];
                    for (term, &dot) in terms.iter().zip(&dots[..live]) {
                        add_scaled(sum, dot, term);
                    }
                }
                for part in parts.iter() {
                    add_scaled(sum, 1.0, part.product.as_flattened().get(*first..).unwrap_or_default());
                }
            });
        });
    }
}

impl Inverse for Triangle {
    fn restart(&mut self) {
        self.waiting = 0;
        self.pool.run(&mut self.parts, |_, part| {
            part.squares.fill(0.0);
            for band in part.bands.clone() {
                let diagonal = &mut part.band_mut(band)[band];
                (0..SIDE).for_each(|at| diagonal[at][at] = 1.0);
            }
        });
    }

    fn turn(&mut self, pair: Option<&Pair>, gradient: &[f64], direction: &mut [f64]) {
        self.gradient.as_flattened_mut()[..gradient.len()].copy_from_slice(gradient);
        self.multiply();
        let product = self.product.as_flattened();
        let Some(Pair { moved, change, curvature }) = pair else {
            return direction.iter_mut().zip(product).for_each(|(direction, product)| *direction = -product);
        };
        with_simd!(self.level, |s| {
            // The direction becomes H y, then u, then the new direction.
            add_scaled(direction, 1.0, product);
            let rho = curvature.recip();
            let stretch = rho * (1.0 + rho * maths64::dot(s, change, direction)) / 2.0;
            direction.iter_mut().zip(moved).for_each(|(value, moved)| *value = stretch * moved - rho * *value);
            for (term, values) in [&*direction, moved].into_iter().enumerate() {
                for (terms, values) in self.terms.iter_mut().zip(values.chunks(SIDE)) {
                    terms[2 * self.waiting + term][..values.len()].copy_from_slice(values);
                }
            }
            let (along_u, along_s) = (maths64::dot(s, moved, gradient), maths64::dot(s, direction, gradient));
            for ((value, moved), product) in direction.iter_mut().zip(moved).zip(product) {
                *value = -(product + along_u * *value + along_s * moved);
            }
        });
        self.waiting += 1;
    }
}

impl Part {
    #[inline(always)]
    fn band_mut(&mut self, band: usize) -> &mut [Square] {
        let first = squares_before(band) - squares_before(self.bands.start);
        &mut bytemuck::cast_slice_mut(&mut self.squares)[first..=first + band]
    }

    #[inline(always)]
    fn multiply<S: Simd64>(&mut self, s: S, gradient: &[Piece]) {
        self.product.fill([0.0; SIDE]);
        let mut rest: &[Square] = bytemuck::cast_slice(&self.squares);
        for band in self.bands.clone() {
            let (own, mut across) = (gradient[band], [s.splat(0.0); SIDE]);
            for (at, (square, (values, sums))) in
                rest.iter().zip(gradient.iter().zip(&mut self.product[..=band])).enumerate()
            {
                if let Some(later) = rest.get(at + AHEAD) {
                    prefetch(later);
                }
                for lane in (0..SIDE / S::LANES).map(|vector| vector * S::LANES) {
                    let (values, mut down) = (s.load(&values[lane..]), s.load(&sums[lane..]));
                    for row in 0..SIDE {
                        let entries = s.load(&square[row][lane..]);
                        across[row] = s.mul_add(entries, values, across[row]);
                        down = s.mul_add(entries, s.splat(own[row]), down);
                    }
                    s.store(&mut sums[lane..], down);
                }
            }
            // No earlier band reaches this piece, and the diagonal square must count only once.
            let [a, b, c, d, e, f, g, h] = across;
            self.product[band] = bytemuck::cast([s.totals([a, b, c, d]), s.totals([e, f, g, h])]);
            rest = &rest[band + 1..];
        }
    }

    #[inline(always)]
    fn fold<S: Simd64>(&mut self, s: S, terms: &[Terms]) {
        for (run, columns) in terms.chunks(FOLDED_COLUMNS).enumerate() {
            let first = run * FOLDED_COLUMNS;
            for (band, own) in terms[..self.bands.end].iter().enumerate().skip(self.bands.start.max(first)) {
                let squares = &mut self.band_mut(band)[first..];
                for (at, column) in columns.iter().enumerate().take(squares.len()) {
                    if let Some(later) = squares.get(at + AHEAD).filter(|_| at + AHEAD < FOLDED_COLUMNS) {
                        prefetch(later);
                    }
                    add_terms(s, &mut squares[at], own, column);
                }
            }
        }
    }
}

#[inline(always)]
fn add_terms<S: Simd64>(s: S, square: &mut Square, rows: &Terms, columns: &Terms) {
    for lane in (0..SIDE / S::LANES).map(|vector| vector * S::LANES) {
        let mut sums = [s.splat(0.0); SIDE];
        for (sum, row) in sums.iter_mut().zip(&*square) {
            *sum = s.load(&row[lane..]);
        }
        for (term, factors) in rows.iter().enumerate() {
            let values = s.load(&columns[term ^ 1][lane..]);
            for (sum, &factor) in sums.iter_mut().zip(factors) {
                *sum = s.mul_add(s.splat(factor), values, *sum);
            }
        }
        for (&sum, row) in sums.iter().zip(&mut *square) {
            s.store(&mut row[lane..], sum);
        }
    }
}

/// Of the first `live` terms with the gradient.
#[inline(always)]
fn dots<S: Simd64>(s: S, terms: &[Terms], gradient: &[Piece], live: usize) -> [f64; 2 * BATCH] {
    let mut dots = [0.0; 2 * BATCH];
    for (group, dots) in dots.as_chunks_mut::<4>().0.iter_mut().enumerate().take(live.div_ceil(4)) {
        let mut sums = [s.splat(0.0); 4];
        for (terms, values) in terms.iter().zip(gradient) {
            for lane in (0..SIDE / S::LANES).map(|vector| vector * S::LANES) {
                for (sum, term) in sums.iter_mut().zip(&terms[4 * group..]) {
                    *sum = s.mul_add(s.load(&term[lane..]), s.load(&values[lane..]), *sum);
                }
            }
        }
        *dots = s.totals(sums);
    }
    dots
}
