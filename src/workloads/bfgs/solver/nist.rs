//! The optimiser on NIST's 27 nonlinear regression problems, from both of each one's starts.

use std::f64::consts::{PI, TAU};
use std::fs;
use std::rc::Rc;

use num_complex::Complex64 as C;

use super::cpu::textbook::{Whole, dot};
use super::cpu::tuned::triangle::Triangle;
use super::cpu::{Host, Inverse, Objective};
use super::{Engine, Goals, Samples, minimise};
use crate::cpu::{Level, SpinPool, ThreadPool};
use crate::testing::shared_data;

/// From both starts, SciPy 1.17's BFGS reaches this many certified residuals, given the same exact gradients and no
/// tolerance to stop it early.
const SOLVED_BY_SCIPY: usize = 24;

type Formula = fn(&[C], f64, f64) -> C;

fn formula(name: &str) -> Formula {
    fn power(base: C, exponent: C) -> C {
        if base.re > 0.0 { (base.ln() * exponent).exp() } else { f64::NAN.into() }
    }
    fn polynomial(factors: &[C], x: f64) -> C {
        factors.iter().rfold(C::ZERO, |sum, factor| sum * x + factor)
    }
    fn wave(b: &[C], angle: C) -> C {
        b[0] * angle.cos() + b[1] * angle.sin()
    }
    fn peak(b: &[C], x: f64) -> C {
        b[0] * (-((x - b[1]) / b[2]).powi(2)).exp()
    }
    match name {
        "Bennett5" => |b, x, _| b[0] * power(b[1] + x, -1.0 / b[2]),
        "BoxBOD" | "Misra1a" => |b, x, _| b[0] * (1.0 - (-b[1] * x).exp()),
        "Chwirut1" | "Chwirut2" => |b, x, _| (-b[0] * x).exp() / (b[1] + b[2] * x),
        "DanWood" => |b, x, _| b[0] * power(x.into(), b[1]),
        "ENSO" => |b, x, _| {
            b[0] + wave(&b[1..], (TAU * x / 12.0).into())
                + wave(&b[4..], TAU * x / b[3])
                + wave(&b[7..], TAU * x / b[6])
        },
        "Eckerle4" => |b, x, _| b[0] / b[1] * (-0.5 * ((x - b[2]) / b[1]).powi(2)).exp(),
        "Gauss1" | "Gauss2" | "Gauss3" => |b, x, _| b[0] * (-b[1] * x).exp() + peak(&b[2..], x) + peak(&b[5..], x),
        "Hahn1" | "Thurber" => |b, x, _| polynomial(&b[..4], x) / (1.0 + x * polynomial(&b[4..], x)),
        "Kirby2" => |b, x, _| polynomial(&b[..3], x) / (1.0 + x * polynomial(&b[3..], x)),
        "Lanczos1" | "Lanczos2" | "Lanczos3" => |b, x, _| b.chunks(2).map(|b| b[0] * (-b[1] * x).exp()).sum(),
        "MGH09" => |b, x, _| b[0] * (x * x + x * b[1]) / (x * x + x * b[2] + b[3]),
        "MGH10" => |b, x, _| b[0] * (b[1] / (x + b[2])).exp(),
        "MGH17" => |b, x, _| b[0] + b[1] * (-x * b[3]).exp() + b[2] * (-x * b[4]).exp(),
        "Misra1b" => |b, x, _| b[0] * (1.0 - (1.0 + b[1] * x / 2.0).powi(-2)),
        "Misra1c" => |b, x, _| b[0] * (1.0 - power(1.0 + 2.0 * b[1] * x, (-0.5).into())),
        "Misra1d" => |b, x, _| b[0] * b[1] * x / (1.0 + b[1] * x),
        "Nelson" => |b, x, second| b[0] - b[1] * x * (-b[2] * second).exp(),
        "Rat42" => |b, x, _| b[0] / (1.0 + (b[1] - b[2] * x).exp()),
        "Rat43" => |b, x, _| b[0] / power(1.0 + (b[1] - b[2] * x).exp(), 1.0 / b[3]),
        "Roszman1" => |b, x, _| {
            // The complex arctangent would round a tiny imaginary part away.
            let ratio = b[2] / (x - b[3]);
            b[0] - b[1] * x - C::new(ratio.re.atan(), ratio.im / (1.0 + ratio.re * ratio.re)) / PI
        },
        other => panic!("no formula for {other}"),
    }
}

#[derive(Clone)]
struct Regression {
    formula: Formula,
    /// The response, and then the predictors.
    rows: Vec<Vec<f64>>,
}

impl Objective for Regression {
    fn load(&mut self, _: &Samples) {}

    /// A tiny imaginary step gives a derivative with no subtraction, and so to full precision.
    fn evaluate(&mut self, point: &[f64], gradient: &mut [f64]) -> [f64; 2] {
        const STEP: f64 = 1e-100;
        let mut squares = C::ZERO;
        for (at, slope) in gradient.iter_mut().enumerate() {
            let mut stepped: Vec<C> = point.iter().map(C::from).collect();
            stepped[at].im = STEP;
            squares = self
                .rows
                .iter()
                .map(|row| ((self.formula)(&stepped, row[1], row[row.len() - 1]) - row[0]).powi(2))
                .sum();
            *slope = squares.im / STEP;
        }
        [squares.re; 2]
    }
}

/// Whether the certified residual is reached from both starts, to six digits.
fn solves(name: &str, text: &str, inverse: impl Fn(usize) -> Box<dyn Inverse>) -> bool {
    let numbers = |line: &str| line.split_whitespace().filter_map(|word| word.parse().ok()).collect::<Vec<f64>>();
    let starts: Vec<_> = text.lines().skip(40).map(numbers).take_while(|numbers| numbers.len() == 4).collect();
    let certified = numbers(text.lines().find(|line| line.starts_with("Residual Sum")).unwrap())[0];
    let mut rows: Vec<_> = text.lines().skip(60).map(numbers).filter(|row| !row.is_empty()).collect();
    if name == "Nelson" {
        rows.iter_mut().for_each(|row| row[0] = row[0].ln());
    }
    let regression = Regression { formula: formula(name), rows };
    [0, 1].into_iter().all(|start| {
        let mut engine =
            Host::new(String::new(), starts.len(), Box::new(regression.clone()), inverse(starts.len()), dot);
        engine.start(&Samples::default(), &starts.iter().map(|row| row[start]).collect::<Vec<_>>()).unwrap();
        let mut residual = f64::NAN;
        minimise(&mut engine, Goals { iterations: 10_000, gradient: 0.0, error: 0.0 }, |reading| {
            residual = reading.loss
        })
        .unwrap();
        // Lanczos1's residual is that of rounding its data.
        (residual - certified).abs() <= (1e-6 * certified).max(1e-20)
    })
}

#[test]
#[ignore = "needs the shared data"]
fn shared_data_nist_residuals_are_reached() {
    let files = fs::read_dir(shared_data().join("nist-strd")).unwrap().map(|entry| entry.unwrap().path());
    let problems: Vec<_> = files
        .map(|path| (path.file_stem().unwrap().to_str().unwrap().to_owned(), fs::read_to_string(path).unwrap()))
        .collect();
    assert_eq!(problems.len(), 27);
    for is_tuned in [false, true] {
        let inverse = |side| -> Box<dyn Inverse> {
            if is_tuned {
                Box::new(Triangle::new(side, Level::chosen().unwrap(), Rc::new(SpinPool::new(1).unwrap())))
            } else {
                Box::new(Whole::new(side, Rc::new(ThreadPool::new(1).unwrap())))
            }
        };
        let missed: Vec<_> = problems.iter().filter(|(name, text)| !solves(name, text, inverse)).collect();
        let names: Vec<_> = missed.iter().map(|(name, _)| name).collect();
        println!("tuned: {is_tuned}; {} of 27 solved; missed {names:?}", 27 - missed.len());
        assert!(missed.iter().all(|(_, text)| !text.contains("Lower Level of Difficulty")), "{names:?}");
        assert!(27 - missed.len() >= SOLVED_BY_SCIPY, "{names:?}");
    }
}
