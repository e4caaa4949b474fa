//! Turns elements into words of one width, choosing one notation for them all, as NumPy does.

use super::digits::{Digits, rounded};
use fusile_ir::{DType, Kind, Scalar};

/// A word for each element, with at most `precision` digits after a float's point.
pub fn aligned(dtype: DType, elements: &[Scalar], precision: usize) -> Vec<String> {
    let floats = |part: fn(Scalar) -> f64, plus| {
        let values: Vec<f64> = elements.iter().copied().map(part).collect();
        aligned_floats(dtype.real(), &values, precision, plus)
    };
    match dtype.kind() {
        Kind::Float => floats(Scalar::re, ""),
        Kind::Complex => {
            let join = |(re, mut im): (String, String)| {
                im.insert(im.trim_end().len(), 'j');
                re + &im
            };
            floats(Scalar::re, "").into_iter().zip(floats(Scalar::im, "+")).map(join).collect()
        }
        _ => {
            let words: Vec<String> = elements.iter().copied().map(alone).collect();
            let longest = words.iter().map(String::len).max().unwrap_or(0);
            let width = if dtype == DType::Bool { "False".len() } else { longest };
            words.iter().map(|word| format!("{word:>width$}")).collect()
        }
    }
}

fn aligned_floats(dtype: DType, values: &[f64], precision: usize, plus: &str) -> Vec<String> {
    let scientific = needs_exponents(dtype, values);
    let notation = if scientific { Digits::scientific } else { Digits::positional };
    let digits: Vec<Option<Digits>> =
        values.iter().map(|&x| x.is_finite().then(|| notation(x, dtype, precision))).collect();
    let most = |of: fn(&Digits) -> usize| digits.iter().flatten().map(of).max().unwrap_or(0);
    let places = most(|digits| digits.fraction.len());
    let exponent_digits = most(|digits| digits.exponent.unsigned_abs().to_string().len()).max(2);

    let word = |(&x, digits): (&f64, &Option<Digits>)| {
        let text = match digits {
            None => non_finite(x).to_owned(),
            Some(digits) if scientific => {
                let longer = (digits.fraction.len() < places).then(|| Digits::exactly(x, places));
                let digits = longer.as_ref().unwrap_or(digits);
                let exponent = digits.exponent_text(exponent_digits);
                format!("{}.{}{exponent}", digits.whole, digits.fraction)
            }
            Some(Digits { whole, fraction, .. }) => format!("{whole}.{fraction:places$}"),
        };
        if text.starts_with('-') { text } else { format!("{plus}{text}") }
    };
    let words: Vec<String> = values.iter().zip(&digits).map(word).collect();
    let width = words.iter().map(String::len).max().unwrap_or(0);
    words.iter().map(|word| format!("{word:>width$}")).collect()
}

fn needs_exponents(dtype: DType, values: &[f64]) -> bool {
    let magnitudes = values.iter().map(|x| x.abs()).filter(|&x| x.is_finite() && x != 0.0);
    let (least, greatest) =
        magnitudes.fold((f64::INFINITY, 0.0), |(low, high), x| (x.min(low), x.max(high)));
    greatest >= positional_limit(dtype).min(1e8)
        || least < rounded(1e-4, dtype)
        || rounded(greatest / least, dtype) > 1000.0
}

/// From here on, digits before the point would mean nothing.
fn positional_limit(dtype: DType) -> f64 {
    match dtype {
        DType::Float64 => 1e16,
        DType::Float32 => 1e6,
        _ => 1e3,
    }
}

/// An element as Python prints a scalar, with all its digits.
pub fn alone(element: Scalar) -> String {
    let dtype = element.dtype().real();
    match (element.dtype().kind(), element.integer()) {
        (Kind::Bool, Some(truth)) => String::from(if truth == 0 { "False" } else { "True" }),
        (_, Some(integer)) => integer.to_string(),
        (Kind::Float, _) => float_alone(element.re(), dtype, ".0"),
        _ => {
            let [re, im] = [element.re(), element.im()].map(|x| float_alone(x, dtype, ""));
            let plus = if im.starts_with('-') { "" } else { "+" };
            if re == "0" { format!("{im}j") } else { format!("({re}{plus}{im}j)") }
        }
    }
}

/// `whole_suffix` follows a whole number that has no exponent.
fn float_alone(x: f64, dtype: DType, whole_suffix: &str) -> String {
    if !x.is_finite() {
        return non_finite(x).into();
    }
    let positional = x == 0.0 || (1e-4..positional_limit(dtype)).contains(&x.abs());
    let notation = if positional { Digits::positional } else { Digits::scientific };
    let digits = notation(x, dtype, usize::MAX);
    let exponent = if positional { String::new() } else { digits.exponent_text(2) };
    match digits.fraction.as_str() {
        "" if positional => digits.whole + whole_suffix,
        "" => digits.whole + &exponent,
        fraction => format!("{}.{fraction}{exponent}", digits.whole),
    }
}

fn non_finite(x: f64) -> &'static str {
    match x {
        f64::INFINITY => "inf",
        f64::NEG_INFINITY => "-inf",
        _ => "nan",
    }
}
