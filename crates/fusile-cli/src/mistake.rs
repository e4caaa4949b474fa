//! What is wrong with an expression, and where.

use std::fmt::Display;

/// A range of bytes in an expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    /// From the start of this to the end of `last`.
    pub fn to(self, last: Span) -> Span {
        Span { start: self.start, end: last.end }
    }

    pub fn mistake(self, message: impl Display) -> Mistake {
        Mistake { span: self, message: message.to_string() }
    }
}

#[derive(Debug)]
pub struct Mistake {
    pub span: Span,
    pub message: String,
}

/// Gives an error its place in the expression.
pub trait Locate<T> {
    fn at(self, span: Span) -> Result<T, Mistake>;
}

impl<T, E: Display> Locate<T> for Result<T, E> {
    fn at(self, span: Span) -> Result<T, Mistake> {
        self.map_err(|error| span.mistake(error))
    }
}

impl Mistake {
    /// The message, then the text around the mistake with carets beneath it.
    pub fn show(&self, source: &str) -> String {
        const CONTEXT: usize = 60;
        let Span { start, end } = self.span;
        let [before, within, after] =
            [&source[..start], &source[start..end], &source[end..]].map(|part| {
                part.chars().map(|c| if c.is_control() { ' ' } else { c }).collect::<Vec<_>>()
            });
        let dots = |cut: bool| if cut { "..." } else { "" };
        let lead: String = before[before.len().saturating_sub(CONTEXT)..].iter().collect();
        let lead = format!("{}{lead}", dots(before.len() > CONTEXT));
        let marked = within.len().clamp(1, CONTEXT);
        let rest: String = within.iter().chain(&after).take(marked + CONTEXT).collect();
        format!(
            "{}\n  {lead}{rest}{}\n  {}{}",
            self.message,
            dots(within.len() + after.len() > marked + CONTEXT),
            " ".repeat(lead.chars().count()),
            "^".repeat(marked),
        )
    }
}

impl Display for Mistake {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Mistake {}
