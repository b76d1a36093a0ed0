//! How a query is compared with a melody. Pitches are in semitones.

use serde::{Deserialize, Serialize};

use super::{Contours, Query};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    #[default]
    Dtw,
    LinearScaling,
}

/// Where in a song a query may begin.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Anchor {
    #[default]
    Start,
    Anywhere,
}

/// The moves of a DTW path.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Steps {
    /// Each frame of the query moves the song on by one frame, or at a penalty by none or two.
    #[default]
    Sloped,
    /// From the left, from above or along the diagonal, with no penalty.
    ThreeNeighbour,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Matching {
    pub method: Method,
    pub anchor: Anchor,
    pub steps: Steps,
    /// The keys tried, centred on the one that gives query and melody the same mean.
    pub shifts: usize,
    pub shift_step: f32,
    /// The most that one pair of frames can cost.
    pub cap: Option<f32>,
    pub hold_penalty: f32,
    pub skip_penalty: f32,
    /// The tempos that linear scaling tries.
    pub stretches: usize,
    pub frame_seconds: f64,
    /// A longer query is cut to this.
    pub query_frames: usize,
    /// The share of the recent mean pitch that is taken off each frame, since singers drift in key.
    pub detrend: f32,
}

impl Method {
    pub const NAMES: [(&str, Self); 2] = [("dtw", Self::Dtw), ("linear_scaling", Self::LinearScaling)];
}

impl Anchor {
    pub const NAMES: [(&str, Self); 2] = [("start", Self::Start), ("anywhere", Self::Anywhere)];
}

impl Matching {
    /// What a warp's registers hold.
    pub const MOST_QUERY_FRAMES: usize = 1024;
    /// A query may run this many times as fast as its song.
    pub const FASTEST: usize = 2;

    /// The default settings of a method.
    pub fn new(method: Method, anchor: Anchor, steps: Steps) -> Self {
        let (shifts, shift_step) = match (method, anchor) {
            // It knows the mean of the very frames that it compares, so the key is nearly found already.
            (Method::LinearScaling, _) => (3, 0.5),
            (Method::Dtw, Anchor::Start) => (8, 0.5),
            // A passage may lie well above or below the mean of its song.
            (Method::Dtw, Anchor::Anywhere) => (16, 0.6),
        };
        Self {
            method,
            anchor,
            steps,
            shifts,
            shift_step,
            cap: (method != Method::Dtw || steps == Steps::Sloped).then_some(4.0),
            hold_penalty: 1.5,
            skip_penalty: 0.75,
            stretches: 32,
            frame_seconds: 0.1,
            query_frames: Self::MOST_QUERY_FRAMES,
            detrend: 0.3,
        }
    }

    pub fn each_shift(&self) -> impl Iterator<Item = f32> + use<> {
        let Self { shifts, shift_step, .. } = *self;
        (0..shifts).map(move |shift| (shift as f32 - (shifts - 1) as f32 / 2.0) * shift_step)
    }

    /// The contours in a [`Query`].
    pub fn versions(&self) -> usize {
        if self.method == Method::Dtw { 1 } else { self.stretches }
    }

    /// The frames of a melody that DTW may align a query with.
    pub fn reach(&self, melody: usize, query: usize) -> usize {
        if self.anchor == Anchor::Start { melody.min(Self::FASTEST * query) } else { melody }
    }

    /// The frames of a melody at which linear scaling may lay a query. The first always counts: a melody
    /// that is too short holds its last note.
    pub fn starts(&self, melody: usize, query: usize) -> usize {
        if self.anchor == Anchor::Start { 1 } else { melody.saturating_sub(query) + 1 }
    }

    /// The pairs of frames that every engine must compare. Padding, and cells that no path reaches, do not count.
    pub fn cells(&self, queries: &[Query], melodies: &Contours) -> f64 {
        let of_pair = |rows: usize, melody: usize| match (self.method, self.steps, self.anchor) {
            (Method::LinearScaling, ..) => rows * self.starts(melody, rows),
            (Method::Dtw, Steps::Sloped, Anchor::Start) => {
                // Row i reaches 2i + 2 columns.
                let columns = self.reach(melody, rows);
                let narrow = columns / 2;
                narrow * (narrow + 1) + (rows - narrow) * columns
            }
            (Method::Dtw, ..) => rows * self.reach(melody, rows),
        };
        let mut of_length = vec![0; melodies.longest() + 1];
        melodies.iter().for_each(|melody| of_length[melody.len()] += 1);
        let lengths: Vec<(usize, usize)> = of_length.into_iter().enumerate().filter(|&(_, count)| count > 0).collect();
        let versions = queries.iter().flat_map(|query| query.versions().iter());
        let each = versions.flat_map(|sung| lengths.iter().map(|&(melody, count)| count * of_pair(sung.len(), melody)));
        each.map(|cells| cells as f64).sum::<f64>() * self.shifts as f64
    }

    pub fn outline(&self) -> String {
        let method = match (self.method, self.steps) {
            (Method::LinearScaling, _) => "linear scaling",
            (Method::Dtw, Steps::Sloped) => "sloped DTW",
            (Method::Dtw, Steps::ThreeNeighbour) => "three-neighbour DTW",
        };
        format!("{method}{}", if self.anchor == Anchor::Start { "" } else { " from anywhere" })
    }
}

impl Default for Matching {
    fn default() -> Self {
        Self::new(Method::default(), Anchor::default(), Steps::default())
    }
}
