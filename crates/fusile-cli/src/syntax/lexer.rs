//! Splits an expression into tokens.

use super::Literal;
use crate::mistake::{Mistake, Span};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    Literal(Literal<'a>),
    Name(&'a str),
    Symbol(&'static str),
    End,
}

/// The longer come first, since the first that matches is taken.
const SYMBOLS: [&str; 28] = [
    "**", "//", "<<", ">>", "<=", ">=", "==", "!=", "+", "-", "*", "/", "%", "@", "&", "|", "^",
    "~", "<", ">", "(", ")", "[", "]", ",", ":", ".", "=",
];

pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_numeric()) && text.chars().all(is_in_word)
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The tokens of `source`, the last being [`Token::End`].
pub fn tokens(source: &str) -> Result<Vec<(Span, Token<'_>)>, Mistake> {
    let mut tokens = Vec::new();
    let mut rest = source;
    loop {
        rest = rest.trim_start();
        let start = source.len() - rest.len();
        let (length, token) = next_token(rest);
        let span = Span { start, end: start + length };
        tokens.push((span, token.map_err(|message| span.mistake(message))?));
        if length == 0 {
            return Ok(tokens);
        }
        rest = &rest[length..];
    }
}

/// The length of the token that starts `text`, and what it is.
fn next_token(text: &str) -> (usize, Result<Token<'_>, String>) {
    let Some(first) = text.chars().next() else {
        return (0, Ok(Token::End));
    };
    if text.strip_prefix('.').unwrap_or(text).starts_with(|c: char| c.is_ascii_digit()) {
        let length = number_length(text);
        (length, number(&text[..length]).map(Token::Literal))
    } else if is_in_word(first) {
        let length = text.find(|c| !is_in_word(c)).unwrap_or(text.len());
        (length, Ok(Token::Name(&text[..length])))
    } else if matches!(first, '\'' | '"') {
        match text[1..].split_once(first) {
            Some((inside, _)) => (inside.len() + 2, Ok(Token::Literal(Literal::Text(inside)))),
            None => (1, Err("this quote is never closed".into())),
        }
    } else if text.starts_with("...") {
        (3, Ok(Token::Literal(Literal::Ellipsis)))
    } else if let Some(symbol) = SYMBOLS.into_iter().find(|symbol| text.starts_with(symbol)) {
        (symbol.len(), Ok(Token::Symbol(symbol)))
    } else {
        (first.len_utf8(), Err(format!("{first:?} has no meaning in an expression")))
    }
}

/// Takes in any letters that follow, so that `2x` is one mistake.
fn number_length(text: &str) -> usize {
    let is_hex = text.starts_with("0x") || text.starts_with("0X");
    let ends_at = |&(at, c): &(usize, char)| match c {
        '.' => !text[..at].chars().all(|c| c.is_ascii_digit() || c == '_'),
        '+' | '-' => is_hex || !text[..at].ends_with(['e', 'E']),
        _ => !is_in_word(c),
    };
    text.char_indices().find(ends_at).map_or(text.len(), |(at, _)| at)
}

fn number(text: &str) -> Result<Literal<'static>, String> {
    let plain = text.replace('_', "").to_ascii_lowercase();
    let (radix, digits) = [(16, "0x"), (8, "0o"), (2, "0b")]
        .into_iter()
        .find_map(|(radix, prefix)| Some((radix, plain.strip_prefix(prefix)?)))
        .unwrap_or((10, &plain));
    if !digits.is_empty() && digits.chars().all(|c| c.is_digit(radix)) {
        let too_large = |_| "this integer is too large; write it as a float".into();
        return i128::from_str_radix(digits, radix).map(Literal::Integer).map_err(too_large);
    }
    match plain.strip_suffix('j') {
        Some(imaginary) => imaginary.parse().map(Literal::Imaginary),
        None => plain.parse().map(Literal::Float),
    }
    .map_err(|_| format!("'{text}' is not a number"))
}
