//! Vector primitives, and the choice of an instruction set at run time.
//!
//! Kernels are written once, over [`Simd`]. Everything between [`with_simd`] and a primitive must be
//! `#[inline(always)]`: a function or closure left out of line is compiled without the instruction set.

#[cfg(all(test, target_arch = "x86_64"))]
mod doubled;
pub mod float64;
mod portable;
#[cfg(target_arch = "x86_64")]
mod x86;

use portable::Portable;

use super::LINE;
use crate::error::{Error, Result};

/// The environment variable that caps the instruction set.
pub(super) const CAP: &str = "REPRO_SIMD";
const NAMES: [&str; 3] = ["portable", "avx2", "avx512"];

/// A square of floats, row by row.
pub type Square = [f32; LINE * LINE];

/// An instruction set. A value of the type is proof that this CPU has it.
pub trait Simd: Copy {
    type Vector: Copy;
    /// Divides [`LINE`].
    const LANES: usize;
    const REGISTERS: usize;

    /// Runs `job`, which must be inlined, in a function compiled for this instruction set.
    fn enter<R>(self, job: impl FnOnce() -> R) -> R;

    fn splat(self, value: f32) -> Self::Vector;
    fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn sub(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn mul(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn div(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `a * b + c`, rounded once where the hardware can.
    fn mul_add(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector;
    fn abs(self, a: Self::Vector) -> Self::Vector;
    /// Of a normal number above 0, to within one unit in the last place.
    fn sqrt(self, a: Self::Vector) -> Self::Vector;
    /// The smaller, or `b` if either is NaN.
    fn min(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// The larger, or `b` if either is NaN.
    fn max(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// Zero where `a < b`, and `value` elsewhere.
    fn zero_where_less(self, a: Self::Vector, b: Self::Vector, value: Self::Vector) -> Self::Vector;
    /// Moves each lane's lowest bits into the place of a float's exponent.
    fn shift_to_exponent(self, a: Self::Vector) -> Self::Vector;
    /// A bit for each lane that is not zero. NaN is not.
    fn nonzero_lanes(self, a: Self::Vector) -> u32;
    /// The sum of each vector's lanes.
    fn totals(self, vectors: [Self::Vector; 4]) -> [f32; 4];
    fn transpose(self, from: &Square, to: &mut Square);

    /// # Safety
    /// `LANES` floats must be readable at `from`.
    unsafe fn read(self, from: *const f32) -> Self::Vector;

    /// # Safety
    /// `LANES` floats must be writable at `to`.
    unsafe fn write(self, to: *mut f32, value: Self::Vector);

    /// The first `LANES` floats of `from`.
    #[inline(always)]
    fn load(self, from: &[f32]) -> Self::Vector {
        // SAFETY: the slice has just been cut to `LANES` floats.
        unsafe { self.read(from[..Self::LANES].as_ptr()) }
    }

    #[inline(always)]
    fn store(self, to: &mut [f32], value: Self::Vector) {
        // SAFETY: the slice has just been cut to `LANES` floats.
        unsafe { self.write(to[..Self::LANES].as_mut_ptr(), value) }
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Level {
    Portable(Portable),
    #[cfg(all(test, target_arch = "x86_64"))]
    Doubled(doubled::Doubled),
    #[cfg(target_arch = "x86_64")]
    Avx2(x86::Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(x86::Avx512),
}

/// Evaluates `$body` with `$simd` bound to the [`Simd`] of a [`Level`].
macro_rules! with_simd {
    ($level:expr, |$simd:ident| $body:expr) => {
        match $level {
            $crate::cpu::Level::Portable($simd) => with_simd!(@enter $simd, $body),
            #[cfg(all(test, target_arch = "x86_64"))]
            $crate::cpu::Level::Doubled($simd) => with_simd!(@enter $simd, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::cpu::Level::Avx2($simd) => with_simd!(@enter $simd, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::cpu::Level::Avx512($simd) => with_simd!(@enter $simd, $body),
        }
    };
    (@enter $simd:ident, $body:expr) => {
        $crate::cpu::Simd::enter($simd, #[inline(always)] || $body)
    };
}
pub(crate) use with_simd;

impl Level {
    /// The widest level that this CPU has and `REPRO_SIMD` allows.
    pub fn chosen() -> Result<Self> {
        let cap = std::env::var_os(CAP).filter(|cap| !cap.is_empty());
        Self::capped(cap.as_ref().map(|cap| cap.to_string_lossy()).as_deref())
    }

    fn capped(cap: Option<&str>) -> Result<Self> {
        let allowed = match cap {
            None => NAMES.len(),
            Some(cap) => {
                let unknown = || Error::Input(format!("{CAP} is `{cap}`; use one of {}", NAMES.join(", ")));
                NAMES.iter().position(|&name| name == cap).ok_or_else(unknown)? + 1
            }
        };
        let present = Self::present();
        Ok(present[allowed.min(present.len()) - 1])
    }

    /// This CPU's levels, in the order of `NAMES`.
    fn present() -> Vec<Self> {
        #[cfg(target_arch = "x86_64")]
        let native = [x86::Avx2::detect().map(Self::Avx2), x86::Avx512::detect().map(Self::Avx512)];
        #[cfg(not(target_arch = "x86_64"))]
        let native: [Option<Self>; 0] = [];
        std::iter::once(Self::Portable(Portable)).chain(native.into_iter().flatten()).collect()
    }

    #[cfg(test)]
    pub fn testable() -> Vec<Self> {
        let levels = Self::present().into_iter();
        #[cfg(target_arch = "x86_64")]
        let levels = levels.chain(x86::Avx2::detect().map(|half| Self::Doubled(doubled::Doubled(half))));
        levels.collect()
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Portable(_) => NAMES[0],
            #[cfg(all(test, target_arch = "x86_64"))]
            Self::Doubled(_) => "avx2, doubled",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => NAMES[1],
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => NAMES[2],
        }
    }

    pub fn lanes(self) -> usize {
        fn lanes<S: Simd>(_: S) -> usize {
            S::LANES
        }
        with_simd!(self, |simd| lanes(simd))
    }
}

/// The name of the instruction set that tuned engines use. They refuse an unknown `REPRO_SIMD`.
pub fn simd_level() -> &'static str {
    Level::chosen().map_or("unknown", Level::name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cap_lowers_the_level_and_a_typo_is_refused() {
        assert_eq!(Level::capped(Some("portable")).unwrap().name(), "portable");
        assert!(Level::capped(Some("avx2")).unwrap().lanes() <= 8);
        assert_eq!(Level::capped(Some("avx512")).unwrap().name(), Level::capped(None).unwrap().name());
        assert!(matches!(Level::capped(Some("avx3")), Err(Error::Input(message)) if message.contains("avx512")));
    }

    #[test]
    fn shuffles_move_the_right_lanes() {
        let from: Square = std::array::from_fn(|at| at as f32);
        for level in Level::testable() {
            let mut to = [0.0; LINE * LINE];
            let totals = with_simd!(level, |simd| {
                simd.transpose(&from, &mut to);
                simd.totals([simd.load(&from), simd.load(&from[16..]), simd.load(&from[32..]), simd.load(&from[48..])])
            });
            assert_eq!(to, std::array::from_fn(|at| from[at % LINE * LINE + at / LINE]), "{level:?}");
            assert_eq!(totals, [0, 16, 32, 48].map(|first| from[first..][..level.lanes()].iter().sum::<f32>()));
        }
    }
}
