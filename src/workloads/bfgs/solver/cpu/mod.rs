//! The CPU engines: the same vectors and bookkeeping, around their own two modules.

pub mod textbook;
pub mod tuned;

use std::mem::swap;

use super::engine::{Engine, Reading, Samples, Spent, Turn, Vector};
use crate::error::Result;

/// The module of loss and gradient.
pub trait Objective {
    fn load(&mut self, samples: &Samples);

    /// Returns the loss and the error, as a [`Reading`] has them.
    fn evaluate(&mut self, point: &[f64], gradient: &mut [f64]) -> [f64; 2];
}

/// The module of direction and update, which holds H.
pub trait Inverse {
    fn restart(&mut self);

    /// Learns from `pair`, and then turns `direction` from the last point's into `-H * gradient`.
    fn turn(&mut self, pair: Option<&Pair>, gradient: &[f64], direction: &mut [f64]);
}

/// A move s, and the change y that it made to the gradient.
#[derive(Debug, Clone, Default)]
pub struct Pair {
    pub moved: Vec<f64>,
    pub change: Vec<f64>,
    /// s · y
    pub curvature: f64,
}

type Dot = fn(&[f64], &[f64]) -> f64;

pub struct Host {
    path: String,
    objective: Box<dyn Objective>,
    inverse: Box<dyn Inverse>,
    dot: Dot,
    point: Vec<f64>,
    gradient: Vec<f64>,
    direction: Vec<f64>,
    trial: Vec<f64>,
    trial_gradient: Vec<f64>,
    pair: Pair,
    spent: Spent,
}

impl Host {
    pub fn new(
        path: String,
        weights: usize,
        objective: Box<dyn Objective>,
        inverse: Box<dyn Inverse>,
        dot: Dot,
    ) -> Self {
        let [point, gradient, direction, trial, trial_gradient, moved, change] = [(); 7].map(|()| vec![0.0; weights]);
        let pair = Pair { moved, change, curvature: 0.0 };
        Self {
            path,
            objective,
            inverse,
            dot,
            point,
            gradient,
            direction,
            trial,
            trial_gradient,
            pair,
            spent: Spent::default(),
        }
    }
}

impl Engine for Host {
    fn path(&self) -> String {
        self.path.clone()
    }

    fn start(&mut self, samples: &Samples, parameters: &[f64]) -> Result<()> {
        self.objective.load(samples);
        self.point.copy_from_slice(parameters);
        self.spent = Spent::default();
        Ok(())
    }

    fn probe(&mut self, step: f64) -> Result<Reading> {
        let Self { point, gradient, direction, trial, trial_gradient, pair, dot, .. } = self;
        trial.copy_from_slice(point);
        if step != 0.0 {
            trial.iter_mut().zip(&*direction).for_each(|(value, direction)| *value += step * direction);
        }
        let [loss, error] =
            Spent::clock(&mut self.spent.loss_and_gradient, || self.objective.evaluate(trial, trial_gradient));
        subtract(trial, point, &mut pair.moved);
        subtract(trial_gradient, gradient, &mut pair.change);
        pair.curvature = dot(&pair.moved, &pair.change);
        Ok(Reading {
            loss,
            error,
            slope: dot(trial_gradient, direction),
            start_slope: dot(gradient, direction),
            curvature: pair.curvature,
            squared_norm: dot(trial_gradient, trial_gradient),
        })
    }

    fn advance(&mut self, turn: Turn) -> Result<()> {
        swap(&mut self.point, &mut self.trial);
        swap(&mut self.gradient, &mut self.trial_gradient);
        Spent::clock(&mut self.spent.direction_and_update, || {
            if turn == Turn::Restart {
                self.inverse.restart();
                self.direction.iter_mut().zip(&self.gradient).for_each(|(direction, gradient)| *direction = -gradient);
            } else {
                self.inverse.turn(
                    Some(&self.pair).filter(|_| turn == Turn::Learn),
                    &self.gradient,
                    &mut self.direction,
                );
            }
        });
        Ok(())
    }

    fn spent(&mut self) -> Result<Spent> {
        Ok(self.spent)
    }

    fn read(&mut self, vector: Vector) -> Result<Vec<f64>> {
        Ok(match vector {
            Vector::Point => self.point.clone(),
            Vector::Gradient => self.gradient.clone(),
            Vector::Direction => self.direction.clone(),
        })
    }
}

pub fn subtract(a: &[f64], b: &[f64], difference: &mut [f64]) {
    difference.iter_mut().zip(a.iter().zip(b)).for_each(|(difference, (a, b))| *difference = a - b);
}

#[inline(always)]
pub fn add_scaled(sum: &mut [f64], factor: f64, values: &[f64]) {
    sum.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
}
