//! Python's expressions, as far as array code uses them.
//!
//! Runs of operators and of suffixes are lists, not nested nodes. So the tree is only as deep as the
//! text is nested, which is limited, and everything that walks it may recurse.

mod lexer;
mod parser;

pub use lexer::is_name;
pub use parser::parse;

use crate::mistake::Span;

#[derive(Debug)]
pub struct Expression<'a> {
    pub span: Span,
    pub form: Form<'a>,
}

#[derive(Debug)]
pub enum Form<'a> {
    Literal(Literal<'a>),
    Name(&'a str),
    Tuple(Vec<Expression<'a>>),
    List(Vec<Expression<'a>>),
    /// `start:stop:step`.
    Slice(Box<[Option<Expression<'a>>; 3]>),
    Unary(UnaryOperator, Box<Expression<'a>>),
    /// A value, and what is done to it from left to right.
    Chain(Box<Expression<'a>>, Vec<(Span, Step<'a>)>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Literal<'a> {
    Integer(i128),
    Float(f64),
    Imaginary(f64),
    Text(&'a str),
    Ellipsis,
}

#[derive(Debug)]
pub enum Step<'a> {
    Operator(Operator, Expression<'a>),
    Attribute(&'a str),
    Index(Expression<'a>),
    Call(Vec<Argument<'a>>),
}

#[derive(Debug)]
pub struct Argument<'a> {
    pub keyword: Option<(Span, &'a str)>,
    pub value: Expression<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOperator {
    Plus,
    Minus,
    Invert,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Equal,
    NotEqual,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
    Or,
    Xor,
    And,
    ShiftLeft,
    ShiftRight,
    Add,
    Subtract,
    Multiply,
    MatrixMultiply,
    Divide,
    FloorDivide,
    Remainder,
    Power,
}
