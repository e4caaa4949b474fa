//! The decimal digits of a float: the fewest that identify it among the values of its dtype.

use fusile_ir::{DType, Scalar};

/// A finite float in decimal: `whole.fraction`, times ten to the `exponent`.
pub struct Digits {
    /// With its sign.
    pub whole: String,
    pub fraction: String,
    pub exponent: i32,
}

impl Digits {
    /// With one digit before the point, and at most `precision` after it.
    pub fn scientific(x: f64, dtype: DType, precision: usize) -> Digits {
        let shortest = Digits::shortest(x, dtype);
        if shortest.fraction.len() <= precision {
            shortest
        } else {
            Digits::exactly(x, precision).trimmed()
        }
    }

    /// With no exponent, and at most `precision` digits after the point.
    pub fn positional(x: f64, dtype: DType, precision: usize) -> Digits {
        let Digits { whole, fraction, exponent } = Digits::shortest(x, dtype);
        let nearest: f64 = format!("{whole}.{fraction}e{exponent}").parse().expect("a number");
        let shortest = Digits::parse(&nearest.to_string());
        if shortest.fraction.len() <= precision {
            shortest
        } else {
            Digits::parse(&format!("{x:.precision$}")).trimmed()
        }
    }

    /// With one digit before the point, and exactly `precision` after it.
    pub fn exactly(x: f64, precision: usize) -> Digits {
        Digits::parse(&format!("{x:.precision$e}"))
    }

    fn shortest(x: f64, dtype: DType) -> Digits {
        let identifies = |text: &String| text.parse().is_ok_and(|y| rounded(y, dtype) == x);
        Digits::parse(&match dtype {
            DType::Float64 => format!("{x:e}"),
            DType::Float32 => format!("{:e}", x as f32),
            _ => (0..).map(|n| format!("{x:.n$e}")).find(identifies).expect("enough digits"),
        })
    }

    fn parse(text: &str) -> Digits {
        let (number, exponent) = text.split_once('e').unwrap_or((text, "0"));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let exponent = exponent.parse().expect("an exponent");
        Digits { whole: whole.into(), fraction: fraction.into(), exponent }
    }

    fn trimmed(mut self) -> Digits {
        self.fraction.truncate(self.fraction.trim_end_matches('0').len());
        self
    }

    /// Such as `e+07`, with at least `digits` digits.
    pub fn exponent_text(&self, digits: usize) -> String {
        format!("e{:+0width$}", self.exponent, width = digits + 1)
    }
}

/// The value of `dtype` nearest to `x`.
pub fn rounded(x: f64, dtype: DType) -> f64 {
    Scalar::from_f64(dtype, x).re()
}
