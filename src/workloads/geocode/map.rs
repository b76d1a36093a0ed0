//! From an output pixel to its place in the scene, where pixel centres are whole numbers.

/// For x and y, the coefficient of u^i v^j at `[i][j]`.
#[derive(Clone, Copy)]
pub struct Cubic(pub [[[f64; 4]; 4]; 2]);

impl Cubic {
    #[inline]
    pub fn at(&self, u: usize, v: usize) -> [f64; 2] {
        let horner = |terms: [f64; 4], x: usize| terms.into_iter().rfold(0.0, |sum, term| sum * x as f64 + term);
        self.0.map(|axis| horner(axis.map(|terms| horner(terms, v)), u))
    }
}

/// The map through the exact places of a block's first pixel, and of those a block right of it and below it.
#[derive(Clone, Copy, Default)]
pub struct Affine {
    pub origin: [f64; 2],
    pub across: [f64; 2],
    pub down: [f64; 2],
}

impl Affine {
    #[inline]
    pub fn of_block(cubic: &Cubic, left: usize, top: usize, block: usize) -> Self {
        let origin = cubic.at(left, top);
        let slope = |to: [f64; 2]| [0, 1].map(|axis| (to[axis] - origin[axis]) / block as f64);
        Self { origin, across: slope(cubic.at(left + block, top)), down: slope(cubic.at(left, top + block)) }
    }

    #[inline]
    pub fn at(&self, u: usize, v: usize) -> [f64; 2] {
        [0, 1].map(|axis| self.origin[axis] + self.across[axis] * u as f64 + self.down[axis] * v as f64)
    }
}

/// Sizes are width and height.
#[derive(Clone, Copy)]
pub struct Warp {
    pub from: [usize; 2],
    pub to: [usize; 2],
    pub block: usize,
}

impl Warp {
    /// Bilinear, with zeros around the scene.
    #[inline]
    pub fn sample(&self, scene: &[u16], [x, y]: [f64; 2]) -> f64 {
        let [width, height] = self.from;
        if !(x > -1.0 && y > -1.0 && x < width as f64 && y < height as f64) {
            return 0.0;
        }
        // Counted from one pixel outside, so that truncation rounds down.
        let (right, below) = ((x + 1.0) as usize, (y + 1.0) as usize);
        let pixel = |x: usize, y: usize| match (1..=width).contains(&x) && (1..=height).contains(&y) {
            true => f64::from(scene[(y - 1) * width + x - 1]),
            false => 0.0,
        };
        let between = |a: f64, b: f64, share: f64| a + (b - a) * share;
        let row = |y| between(pixel(right, y), pixel(right + 1, y), x + 1.0 - right as f64);
        between(row(below), row(below + 1), y + 1.0 - below as f64)
    }
}
