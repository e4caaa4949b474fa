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
        let shortest = Digits::shortest(x, dtype).without_exponent();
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
        let known =
            if dtype == DType::Float64 { format!("{x:e}") } else { format!("{:e}", x as f32) };
        let known = Digits::parse(&known);
        // Rust's shortest form breaks ties upward and NumPy's to even, as a fixed precision does.
        let places = known.fraction.len();
        let fewest = if dtype.is_half() { 0 } else { places };
        let even = (fewest..=places).map(|n| format!("{x:.n$e}")).find(identifies);
        even.map_or(known, |text| Digits::parse(&text))
    }

    fn parse(text: &str) -> Digits {
        let (number, exponent) = text.split_once('e').unwrap_or((text, "0"));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let exponent = exponent.parse().expect("an exponent");
        Digits { whole: whole.into(), fraction: fraction.into(), exponent }
    }

    fn without_exponent(self) -> Digits {
        let (sign, first) = self.whole.split_at(self.whole.len() - 1);
        let zeros = "0".repeat(self.exponent.min(0).unsigned_abs() as usize);
        let point = self.exponent.max(0) as usize + 1;
        let digits = format!("{:0<point$}", format!("{zeros}{first}{}", self.fraction));
        let (whole, fraction) = digits.split_at(point);
        Digits { whole: format!("{sign}{whole}"), fraction: fraction.into(), exponent: 0 }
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
