//! The graph that a picture defines. `kernels/graph_cut/grid.cuh` has the same.

/// The greys at which a pixel has no edge from the source, and none to the sink.
const GREYS: [u8; 2] = [60, 180];

/// Directions are numbered right, left, down and up, so that `way ^ 1` is the opposite one.
pub struct Grid {
    pub width: usize,
    pub height: usize,
    /// Between neighbours, by the difference of their greys.
    pub capacities: [u16; 256],
}

impl Grid {
    pub fn new(width: usize, height: usize, lambda: f64) -> Self {
        Self { width, height, capacities: std::array::from_fn(|d| 1 + (100.0 * lambda / (100 + d * d) as f64) as u16) }
    }

    #[inline]
    pub fn neighbours(&self, x: usize, y: usize) -> [Option<usize>; 4] {
        let at = y * self.width + x;
        [
            (x + 1 < self.width).then(|| at + 1),
            (x > 0).then(|| at - 1),
            (y + 1 < self.height).then(|| at + self.width),
            (y > 0).then(|| at - self.width),
        ]
    }

    /// The capacity in each direction.
    #[inline]
    pub fn edges(&self, image: &[u8], x: usize, y: usize) -> [u16; 4] {
        let grey = image[y * self.width + x];
        self.neighbours(x, y)
            .map(|next| next.map_or(0, |next| self.capacities[usize::from(grey.abs_diff(image[next]))]))
    }

    /// The capacity of the edges that cross from the source's side to the sink's.
    pub fn cut(&self, image: &[u8], is_sink_side: &[u8]) -> i64 {
        let crossing = |at: usize| {
            let (x, y, side) = (at % self.width, at / self.width, is_sink_side[at]);
            let edges = self.neighbours(x, y).into_iter().zip(self.edges(image, x, y));
            let out = edges.filter(|(next, _)| next.is_some_and(|next| is_sink_side[next] > side));
            let terminal = image[at].abs_diff(GREYS[usize::from(side == 0)]);
            out.map(|(_, capacity)| i64::from(capacity)).sum::<i64>() + i64::from(terminal)
        };
        (0..image.len()).map(crossing).sum()
    }
}

/// What passes straight through a pixel, from the source to the sink.
pub fn through(grey: u8) -> i64 {
    grey.abs_diff(GREYS[0]).min(grey.abs_diff(GREYS[1])).into()
}

/// What is then left of its edge from the source or, if negative, of its edge to the sink.
pub fn excess(grey: u8) -> i8 {
    (i16::from(grey.abs_diff(GREYS[0])) - i16::from(grey.abs_diff(GREYS[1]))) as i8
}
