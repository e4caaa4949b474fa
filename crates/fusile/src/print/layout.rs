//! Nests words in brackets and wraps them into lines, as NumPy does.

use super::{EDGE_ITEMS, is_cut};

pub struct Layout<'a> {
    /// The shape of the whole array.
    pub shape: &'a [usize],
    pub summarised: bool,
    /// What comes between items, before the space or the line break.
    pub comma: &'a str,
}

impl Layout<'_> {
    /// Appends the block of the axes from `axis` on. Its bracket is at column `indent`, and its lines
    /// end within `width`.
    pub fn write(
        &self,
        text: &mut String,
        words: &mut impl Iterator<Item = String>,
        axis: usize,
        indent: usize,
        width: usize,
    ) {
        let cut = self.summarised && is_cut(self.shape[axis]);
        let items = if cut { 2 * EDGE_ITEMS + 1 } else { self.shape[axis] };
        let inner_axes = self.shape.len() - axis - 1;
        // Each block keeps a column for its closing bracket.
        let (indent, width) = (indent + 1, width.saturating_sub(1));
        let break_lines = |text: &mut String, count: usize| {
            text.truncate(text.trim_end().len());
            *text += &("\n".repeat(count) + &" ".repeat(indent));
        };

        text.push('[');
        for item in 0..items {
            let word = match (cut && item == EDGE_ITEMS, inner_axes) {
                (true, _) => Some(String::from("...")),
                (false, 0) => words.next(),
                (false, _) => None,
            };
            if item > 0 {
                *text += self.comma;
                let length = word.as_ref().map_or(0, String::len);
                if inner_axes > 0 || last_line(text).len() + 1 + length > width {
                    break_lines(text, inner_axes.max(1));
                } else {
                    text.push(' ');
                }
            }
            match word {
                Some(word) => *text += &word,
                None => self.write(text, words, axis + 1, indent, width),
            }
        }
        text.push(']');
    }
}

pub fn last_line(text: &str) -> &str {
    text.rsplit_once('\n').map_or(text, |(_, last)| last)
}
