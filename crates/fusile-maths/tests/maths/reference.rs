//! What the maths functions should give: from `libm` in `f64`, and from `dashu` to 96 bits.

use dashu_cmplx::CBig;
use dashu_float::FBig;
use dashu_float::round::mode::HalfEven;
use fusile_ir::Elementwise::{self, *};

pub type Big = FBig<HalfEven>;

pub const UNARY: [Elementwise; 19] = [
    Sqrt, Exp, Expm1, Log, Log1p, Log2, Log10, Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh,
    Asinh, Acosh, Atanh,
];

pub fn big(x: f64) -> Big {
    Big::try_from(x).expect("a finite float").with_precision(96).value()
}

pub fn double(op: Elementwise, [x, y]: [f64; 2]) -> f64 {
    match op {
        Sqrt => libm::sqrt(x),
        Exp => libm::exp(x),
        Expm1 => libm::expm1(x),
        Log => libm::log(x),
        Log1p => libm::log1p(x),
        Log2 => libm::log2(x),
        Log10 => libm::log10(x),
        Sin => libm::sin(x),
        Cos => libm::cos(x),
        Tan => libm::tan(x),
        Asin => libm::asin(x),
        Acos => libm::acos(x),
        Atan => libm::atan(x),
        Sinh => libm::sinh(x),
        Cosh => libm::cosh(x),
        Tanh => libm::tanh(x),
        Asinh => libm::asinh(x),
        Acosh if x < 1.0 => f64::NAN,
        Acosh => libm::acosh(x),
        Atanh => libm::atanh(x),
        Pow => libm::pow(x, y),
        Atan2 => libm::atan2(x, y),
        Hypot => libm::hypot(x, y),
        LogAddExp if x == y => x + std::f64::consts::LN_2,
        LogAddExp => x.max(y) + libm::log1p(libm::exp(-(x - y).abs())),
        _ => unreachable!("{op:?}"),
    }
}

/// For arguments at which [`double`] is finite and not 0.
pub fn precise(op: Elementwise, arguments: [f64; 2]) -> Big {
    let [x, y] = arguments.map(big);
    match op {
        Sqrt => x.sqrt(),
        Exp => x.exp(),
        Expm1 => x.max(big(-100.0)).exp_m1(),
        Log => x.ln(),
        Log1p => x.ln_1p(),
        Log2 => x.log2(),
        Log10 => x.log10(),
        Sin => x.sin(),
        Cos => x.cos(),
        Tan => x.tan(),
        Asin => x.asin(),
        Acos => x.acos(),
        Atan => x.atan(),
        Sinh => x.sinh(),
        Cosh => x.cosh(),
        Tanh => x.clamp(big(-100.0), big(100.0)).tanh(),
        Asinh => x.asinh(),
        Acosh => x.acosh(),
        Atanh => x.atanh(),
        Pow if arguments[0] < 0.0 && arguments[1] % 2.0 != 0.0 => -(-x).powf(&y),
        Pow => big(arguments[0].abs()).powf(&y),
        Atan2 => x.atan2(&y),
        Hypot => x.hypot(&y),
        LogAddExp => {
            let (low, high) = if x < y { (x, y) } else { (y, x) };
            (low - &high).max(big(-800.0)).exp().with_precision(96).value().ln_1p() + high
        }
        _ => unreachable!("{op:?}"),
    }
}

/// `None` where an exponential is so far out of range that `dashu` would exhaust memory.
pub fn precise_complex(op: Elementwise, [x, y]: [f64; 2]) -> Option<[Big; 2]> {
    let exponent = match op {
        Exp | Expm1 | Sinh | Cosh | Tanh => x,
        Sin | Cos | Tan => y,
        _ => 0.0,
    };
    if exponent.abs() > 2000.0 {
        return None;
    }
    let z = CBig::from_parts(big(x), big(y));
    // Wide enough that `z` and `z²` lose nothing that matters when added to 1, nor 1 to them.
    let digits = 200 + 2 * x.abs().max(y.abs()).log2().abs() as usize;
    let wide = |re: f64, im: f64| {
        let [re, im] = [re, im].map(|part| big(part).with_precision(digits).value());
        CBig::from_parts(re, im)
    };
    let over = |z: CBig<HalfEven>, divisor: Big| z / CBig::from_parts(divisor, big(0.0));
    let result = match op {
        Abs => CBig::from_parts(z.abs(), big(0.0)),
        Sign => over(z.clone(), z.abs()),
        Sqrt => z.sqrt(),
        Exp => z.exp(),
        Expm1 => wide(x, y).exp() - wide(1.0, 0.0),
        Log => z.ln(),
        Log1p => (wide(x, y) + wide(1.0, 0.0)).ln(),
        Log2 => over(z.ln(), big(2.0).ln()),
        Log10 => over(z.ln(), big(10.0).ln()),
        Sin => z.sin(),
        Cos => z.cos(),
        Tan => z.tan(),
        Asin => wide(x, y).asin(),
        Acos => wide(x, y).acos(),
        Atan => z.atan(),
        Sinh => z.sinh(),
        Cosh => z.cosh(),
        Tanh => z.tanh(),
        Asinh => wide(x, y).asinh(),
        Acosh => wide(x, y).acosh(),
        Atanh => z.atanh(),
        _ => unreachable!("{op:?}"),
    };
    Some(result.into_parts().into())
}
