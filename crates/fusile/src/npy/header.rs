//! The header of a `.npy` file: a magic string, a version, a length, and a Python dict.

use super::Fault;
use fusile_ir::{DType, Kind, MAX_RANK};
use std::io::Read;

const MAGIC: &[u8] = b"\x93NUMPY";
/// The data starts at a multiple of this, so that the file can be mapped.
const ALIGNMENT: usize = 64;
/// Far longer than the header of any array that Fusile can hold.
const LONGEST: usize = 1 << 20;
const KINDS: [(char, Kind); 5] = [
    ('b', Kind::Bool),
    ('u', Kind::Unsigned),
    ('i', Kind::Signed),
    ('f', Kind::Float),
    ('c', Kind::Complex),
];
/// NumPy's letters and names for C's types, with the sizes that those have on a 64-bit Unix.
const ALIASES: [(DType, &[&str]); 14] = [
    (DType::Bool, &["?", "bool_"]),
    (DType::Int8, &["b", "byte"]),
    (DType::Int16, &["h", "short"]),
    (DType::Int32, &["i", "intc"]),
    (DType::Int64, &["l", "q", "n", "p", "int", "int_", "intp", "long", "longlong"]),
    (DType::UInt8, &["B", "ubyte"]),
    (DType::UInt16, &["H", "ushort"]),
    (DType::UInt32, &["I", "uintc"]),
    (DType::UInt64, &["L", "Q", "N", "P", "uint", "uintp", "ulong", "ulonglong"]),
    (DType::Float16, &["e", "half"]),
    (DType::Float32, &["f", "single"]),
    (DType::Float64, &["d", "float", "double"]),
    (DType::Complex64, &["F", "csingle"]),
    (DType::Complex128, &["D", "complex", "cdouble"]),
];
const NATIVE_ORDER: char = if cfg!(target_endian = "big") { '>' } else { '<' };

#[derive(Debug, PartialEq)]
pub struct Header {
    pub dtype: DType,
    /// Whether the bytes are in the opposite order to this machine's.
    pub swapped: bool,
    pub fortran_order: bool,
    pub shape: Vec<usize>,
}

impl Header {
    /// Reads a header, and says how many bytes it took.
    pub fn read(source: &mut impl Read) -> Result<(Header, u64), Fault> {
        let failed = |error| Fault::while_reading(error, "header");
        let mut start = Vec::new();
        source.by_ref().take(8).read_to_end(&mut start).map_err(failed)?;
        let length_bytes = match start.strip_prefix(MAGIC) {
            Some([1, 0]) => 2,
            Some([2 | 3, 0]) => 4,
            Some([major, minor]) => {
                return Err(format!("its format version is {major}.{minor}, not 1, 2 or 3").into());
            }
            _ => return Err(foreign(&start).to_owned().into()),
        };
        let mut length = [0; 4];
        source.read_exact(&mut length[..length_bytes]).map_err(failed)?;
        let length = u32::from_le_bytes(length) as usize;
        if length > LONGEST {
            return Err(format!("its header claims to be {length} bytes long").into());
        }
        let mut text = vec![0; length];
        source.read_exact(&mut text).map_err(failed)?;
        let header = Header::parse(&String::from_utf8_lossy(&text))?;
        Ok((header, (start.len() + length_bytes + length) as u64))
    }

    fn parse(text: &str) -> Result<Header, String> {
        let mut text = Cursor(text);
        let (mut descr, mut fortran_order, mut shape) = (None, None, None);
        text.expect("{")?;
        while !text.eat("}") {
            let key = text.string()?;
            text.expect(":")?;
            match key {
                "descr" => descr = Some(parse_descr(text.type_string()?)?),
                "fortran_order" => fortran_order = Some(text.truth()?),
                "shape" => shape = Some(text.shape()?),
                _ => return Err(format!("its header has the unknown key {key:?}")),
            }
            text.separator("}")?;
        }
        let missing = |key| format!("its header has no '{key}'");
        let (dtype, swapped) = descr.ok_or_else(|| missing("descr"))?;
        let fortran_order = fortran_order.ok_or_else(|| missing("fortran_order"))?;
        Ok(Header { dtype, swapped, fortran_order, shape: shape.ok_or_else(|| missing("shape"))? })
    }

    /// The size of the data, unless no array can be that large.
    pub fn data_bytes(&self) -> Option<usize> {
        let mut extents = self.shape.iter().filter(|&&extent| extent != 0);
        let bytes = extents.try_fold(self.dtype.size(), |bytes, &n| bytes.checked_mul(n))?;
        isize::try_from(bytes).ok().map(|_| if self.shape.contains(&0) { 0 } else { bytes })
    }

    /// The header in version 1.0, which has room for any rank, for data in this machine's byte order.
    pub fn to_bytes(&self) -> Vec<u8> {
        debug_assert!(!self.swapped);
        let order = if self.dtype.size() == 1 { '|' } else { NATIVE_ORDER };
        let kind = KINDS.iter().find(|(_, kind)| *kind == self.dtype.kind()).expect("every kind");
        let dict = format!(
            "{{'descr': '{order}{}{}', 'fortran_order': {}, 'shape': {}, }}",
            if self.dtype == DType::BFloat16 { 'V' } else { kind.0 },
            self.dtype.size(),
            if self.fortran_order { "True" } else { "False" },
            crate::print::python_tuple(&self.shape),
        );
        let start = MAGIC.len() + 4;
        let length = (start + dict.len() + 1).next_multiple_of(ALIGNMENT) - start;
        let padded = format!("{dict:width$}\n", width = length - 1);
        [MAGIC, &[1, 0], &(length as u16).to_le_bytes(), padded.as_bytes()].concat()
    }
}

/// What a file that starts like this is instead.
fn foreign(start: &[u8]) -> &'static str {
    match start {
        [] => "it is empty",
        _ if MAGIC.starts_with(&start[..start.len().min(MAGIC.len())]) => {
            "it is truncated: it ends inside its header"
        }
        [b'P', b'K', 3 | 5, ..] => "it is a zip archive, such as .npz, and not a .npy file",
        [0x1f, 0x8b, ..] => "it is compressed with gzip; decompress it first",
        [0x80, 2..=5, ..] => "it is a Python pickle, not a .npy file; write it with numpy.save",
        _ => "it is not a .npy file: it does not start with \\x93NUMPY",
    }
}

/// The dtype of a type string such as `<f4`, `<f` or `float32`, and whether its bytes are swapped.
fn parse_descr(descr: &str) -> Result<(DType, bool), String> {
    let code = descr.strip_prefix(['<', '>', '|', '=']).unwrap_or(descr);
    let has_order = descr.starts_with(['<', '>']);
    let number = KINDS.iter().find_map(|&(letter, kind)| {
        DType::of(kind, code.strip_prefix(letter)?.trim_start().parse().ok()?)
    });
    let aliased = ALIASES.iter().find(|(_, names)| names.contains(&code)).map(|alias| alias.0);
    let dtype = match (number.or(aliased).or_else(|| DType::from_name(code)), code.chars().next()) {
        (Some(dtype), _) => dtype,
        // How `ml_dtypes` writes bfloat16. Plain bytes have no order: they are `|V2`.
        _ if code == "V2" && has_order => DType::BFloat16,
        (_, Some('O')) => return Err(unsupported("object")),
        (_, Some('U' | 'S' | 'a')) => return Err(unsupported(&format!("string ({descr})"))),
        (_, Some('M' | 'm')) => return Err(unsupported(&format!("date or time ({descr})"))),
        _ => return Err(unsupported(&format!("{descr:?}"))),
    };
    Ok((dtype, has_order && !descr.starts_with(NATIVE_ORDER)))
}

fn unsupported(dtype: &str) -> String {
    format!(
        "its dtype is {dtype}, and Fusile's arrays hold only bools, integers, and real and complex \
         floats of up to 64 bits. Convert it in NumPy first"
    )
}

/// The rest of a Python literal.
struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    fn eat(&mut self, token: &str) -> bool {
        self.0 = self.0.trim_start();
        self.0.strip_prefix(token).map(|rest| self.0 = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<(), String> {
        if self.eat(token) { Ok(()) } else { Err(self.damaged(&format!("'{token}'"))) }
    }

    /// A comma, which the last item before `close` may go without.
    fn separator(&mut self, close: &str) -> Result<(), String> {
        if self.0.trim_start().starts_with(close) { Ok(()) } else { self.expect(",") }
    }

    fn string(&mut self) -> Result<&'a str, String> {
        self.eat("u");
        let quote = ["'", "\""].into_iter().find(|quote| self.eat(quote));
        let split = quote.and_then(|quote| self.0.split_once(quote));
        let string;
        (string, self.0) = split.ok_or_else(|| self.damaged("a string"))?;
        Ok(string)
    }

    /// A type string, alone or paired with the shape of one element, which must have no axes.
    fn type_string(&mut self) -> Result<&'a str, String> {
        let is_pair = self.eat("(");
        if self.eat("[") {
            return Err(unsupported("structured"));
        }
        let string = self.string()?;
        if is_pair && ![",", "(", ")", ")"].into_iter().all(|token| self.eat(token)) {
            return Err(unsupported("structured"));
        }
        Ok(string)
    }

    fn truth(&mut self) -> Result<bool, String> {
        match ["True", "False"].into_iter().find(|word| self.eat(word)) {
            Some(word) => Ok(word == "True"),
            None => Err(self.damaged("True or False")),
        }
    }

    fn shape(&mut self) -> Result<Vec<usize>, String> {
        self.expect("(")?;
        let mut shape = Vec::new();
        while !self.eat(")") {
            let rest = self.0.trim_start_matches(|c: char| c.is_ascii_digit());
            let digits = &self.0[..self.0.len() - rest.len()];
            shape.push(digits.parse().map_err(|_| self.damaged("the length of an axis"))?);
            // Python 2 marks its long integers.
            self.0 = rest.strip_prefix('L').unwrap_or(rest);
            self.separator(")")?;
        }
        if shape.len() > MAX_RANK {
            return Err(format!("it has {} axes, and the most is {MAX_RANK}", shape.len()));
        }
        Ok(shape)
    }

    fn damaged(&self, wanted: &str) -> String {
        let found: String = self.0.trim().chars().take(24).collect();
        format!("its header is damaged: expected {wanted} at {found:?}")
    }
}
