//! Parses by precedence climbing, with Python's precedence.

use super::lexer::{Token, tokens};
use super::{Argument, Expression, Form, Operator, Step, UnaryOperator};
use crate::mistake::{Mistake, Span};

/// How deep brackets, signs and powers may nest. Each level takes a few frames of the stack.
const DEEPEST: usize = 100;

/// The operators that group from the left, the loosest first.
const LEVELS: [&[(&str, Operator)]; 7] = {
    use Operator::*;
    [
        &[
            ("==", Equal),
            ("!=", NotEqual),
            ("<", Less),
            ("<=", LessEqual),
            (">", Greater),
            (">=", GreaterEqual),
        ],
        &[("|", Or)],
        &[("^", Xor)],
        &[("&", And)],
        &[("<<", ShiftLeft), (">>", ShiftRight)],
        &[("+", Add), ("-", Subtract)],
        &[
            ("*", Multiply),
            ("@", MatrixMultiply),
            ("/", Divide),
            ("//", FloorDivide),
            ("%", Remainder),
        ],
    ]
};
const COMPARISONS: usize = 0;

pub fn parse(source: &str) -> Result<Expression<'_>, Mistake> {
    let mut parser = Parser { tokens: tokens(source)?, next: 0, depth: 0 };
    let expression = parser.expression()?;
    match parser.peek() {
        Token::End => Ok(expression),
        _ => Err(parser.unexpected("an operator")),
    }
}

struct Parser<'a> {
    tokens: Vec<(Span, Token<'a>)>,
    next: usize,
    depth: usize,
}

type Parsed<'a> = Result<Expression<'a>, Mistake>;

impl<'a> Parser<'a> {
    fn expression(&mut self) -> Parsed<'a> {
        self.operators_from(0)
    }

    fn operators_from(&mut self, loosest: usize) -> Parsed<'a> {
        let first = self.signed()?;
        let mut steps = Vec::new();
        let mut compared = false;
        while let Some((level, operator)) = self.operator().filter(|&(level, _)| level >= loosest) {
            let span = self.advance();
            if level == COMPARISONS && std::mem::replace(&mut compared, true) {
                return Err(span.mistake("comparisons do not chain; write (a < b) & (b < c)"));
            }
            steps.push((span, Step::Operator(operator, self.operators_from(level + 1)?)));
        }
        Ok(self.chain(first, steps))
    }

    fn operator(&self) -> Option<(usize, Operator)> {
        LEVELS.iter().enumerate().find_map(|(level, operators)| {
            operators.iter().find(|(symbol, _)| self.sees(symbol)).map(|&(_, op)| (level, op))
        })
    }

    /// Every cycle of the grammar passes through here, so this is where depth is counted.
    fn signed(&mut self) -> Parsed<'a> {
        let start = self.span();
        if self.depth > DEEPEST {
            return Err(start.mistake(format!(
                "the expression nests more than {DEEPEST} deep; bind a part of it to a name"
            )));
        }
        self.depth += 1;
        let signs =
            [("+", UnaryOperator::Plus), ("-", UnaryOperator::Minus), ("~", UnaryOperator::Invert)];
        let expression = match signs.into_iter().find(|(symbol, _)| self.eat(symbol)) {
            Some((_, sign)) => {
                let operand = self.signed()?;
                self.since(start, Form::Unary(sign, Box::new(operand)))
            }
            None => self.suffixed()?,
        };
        self.depth -= 1;
        Ok(expression)
    }

    /// An atom with its attributes, indices and calls, and perhaps a power.
    fn suffixed(&mut self) -> Parsed<'a> {
        let first = self.atom()?;
        let mut steps = Vec::new();
        loop {
            let start = self.span();
            if self.eat(".") {
                let Token::Name(name) = self.peek() else { return Err(self.unexpected("a name")) };
                steps.push((self.advance(), Step::Attribute(name)));
            } else if self.eat("[") {
                if self.sees("]") {
                    return Err(self.unexpected("an index"));
                }
                let index = self.group(start, "]", Self::subscript)?;
                steps.push((start.to(self.last_span()), Step::Index(index)));
            } else if self.eat("(") {
                let arguments = self.items(start, ")", Self::argument)?;
                steps.push((start.to(self.last_span()), Step::Call(arguments)));
            } else {
                if self.eat("**") {
                    steps.push((start, Step::Operator(Operator::Power, self.signed()?)));
                }
                return Ok(self.chain(first, steps));
            }
        }
    }

    fn atom(&mut self) -> Parsed<'a> {
        let start = self.span();
        let form = match self.peek() {
            Token::Literal(literal) => Form::Literal(literal),
            Token::Name(name) if name != "not" => Form::Name(name),
            _ if self.eat("(") => return self.group(start, ")", Self::expression),
            _ if self.eat("[") => {
                let items = self.items(start, "]", Self::expression)?;
                return Ok(self.since(start, Form::List(items)));
            }
            _ => return Err(self.unexpected("a value")),
        };
        Ok(Expression { span: self.advance(), form })
    }

    fn subscript(&mut self) -> Parsed<'a> {
        let first = self.span();
        let start = if self.sees(":") { None } else { Some(self.expression()?) };
        let mut bounds = match start {
            Some(index) if !self.sees(":") => return Ok(index),
            start => [start, None, None],
        };
        for bound in &mut bounds[1..] {
            if self.eat(":") && ![":", ",", "]"].iter().any(|symbol| self.sees(symbol)) {
                *bound = Some(self.expression()?);
            }
        }
        Ok(self.since(first, Form::Slice(Box::new(bounds))))
    }

    fn argument(&mut self) -> Result<Argument<'a>, Mistake> {
        let mut keyword = None;
        if let [(span, Token::Name(name)), (_, Token::Symbol("=")), ..] = self.tokens[self.next..] {
            keyword = Some((span, name));
            self.next += 2;
        }
        Ok(Argument { keyword, value: self.expression()? })
    }

    /// One item, or a tuple if there is a comma.
    fn group(&mut self, open: Span, close: &str, item: fn(&mut Self) -> Parsed<'a>) -> Parsed<'a> {
        let mut items = self.items(open, close, item)?;
        let ends_in_comma = self.tokens[self.next - 2].1 == Token::Symbol(",");
        let is_lone = items.len() == 1 && !ends_in_comma;
        let form = if is_lone { items.remove(0).form } else { Form::Tuple(items) };
        Ok(self.since(open, form))
    }

    /// Items and commas, up to and including `close`.
    fn items<T>(
        &mut self,
        open: Span,
        close: &str,
        item: fn(&mut Self) -> Result<T, Mistake>,
    ) -> Result<Vec<T>, Mistake> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if self.peek() == Token::End {
                return Err(open.mistake("this bracket is never closed"));
            }
            items.push(item(self)?);
            if !self.eat(",") && !self.sees(close) && self.peek() != Token::End {
                return Err(self.unexpected(&format!("',' or '{close}'")));
            }
        }
        Ok(items)
    }

    fn chain(&self, first: Expression<'a>, steps: Vec<(Span, Step<'a>)>) -> Expression<'a> {
        if steps.is_empty() {
            first
        } else {
            self.since(first.span, Form::Chain(Box::new(first), steps))
        }
    }

    fn since(&self, start: Span, form: Form<'a>) -> Expression<'a> {
        Expression { span: start.to(self.last_span()), form }
    }

    fn unexpected(&self, wanted: &str) -> Mistake {
        self.span().mistake(match self.peek() {
            Token::Name("and") => "'and' does not work on arrays; write (a) & (b)".into(),
            Token::Name("or") => "'or' does not work on arrays; write (a) | (b)".into(),
            Token::Name("not") => "'not' does not work on arrays; write ~(a)".into(),
            Token::Name("if") => {
                "'if' does not work on arrays; write where(condition, a, b)".into()
            }
            Token::Symbol("=") => "'=' only names an argument; to compare, write '=='".into(),
            Token::End => format!("expected {wanted}, but the expression ends"),
            _ => format!("expected {wanted}"),
        })
    }

    fn peek(&self) -> Token<'a> {
        self.tokens[self.next].1
    }

    fn span(&self) -> Span {
        self.tokens[self.next].0
    }

    fn last_span(&self) -> Span {
        self.tokens[self.next - 1].0
    }

    fn advance(&mut self) -> Span {
        self.next += 1;
        self.last_span()
    }

    fn sees(&self, symbol: &str) -> bool {
        matches!(self.peek(), Token::Symbol(next) if next == symbol)
    }

    fn eat(&mut self, symbol: &str) -> bool {
        let seen = self.sees(symbol);
        self.next += usize::from(seen);
        seen
    }
}
