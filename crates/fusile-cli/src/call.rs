//! Matches a call's arguments to its function's parameters, as Python does.

use crate::Outcome;
use crate::mistake::{Locate, Mistake, Span};
use crate::value::{FromValue, Value};
use fusile::DType;

/// An argument as it was written.
pub struct Given<'a> {
    pub keyword: Option<(Span, &'a str)>,
    pub span: Span,
    pub value: Value,
}

/// A call's arguments, by parameter.
pub struct Call {
    function: &'static str,
    span: Span,
    slots: Vec<Slot>,
}

struct Slot {
    /// The parameter's name and its synonyms, with `|` between.
    names: &'static str,
    argument: Option<(Span, Value)>,
}

impl Slot {
    fn is_named(&self, name: &str) -> bool {
        self.names.split('|').any(|known| known == name)
    }
}

pub fn call(callee: Value, mut given: Vec<Given>, span: Span) -> Result<Value, Mistake> {
    let function = match callee {
        Value::Function(function, None) => function,
        Value::Function(function, Some(array)) => {
            // `a.reshape(2, 3)` is `reshape(a, (2, 3))`.
            let spread = given.len() > 1 && given.iter().all(|argument| argument.keyword.is_none());
            if spread && matches!(function.name(), "reshape" | "transpose") {
                let value = Value::Tuple(given.drain(..).map(|argument| argument.value).collect());
                given.push(Given { keyword: None, span, value });
            }
            given.insert(0, Given { keyword: None, span, value: *array });
            function
        }
        Value::DType(dtype) => return convert(dtype, given, span),
        _ => return callee.is_not("a function").at(span),
    };
    let call = Call::new(function.name(), &function.parameters(), given, span)?;
    function.run(&call).map_err(|error| match error.downcast::<Mistake>() {
        Ok(located) => *located,
        Err(error) => span.mistake(error),
    })
}

/// Such as `float32(x)`.
fn convert(dtype: DType, given: Vec<Given>, span: Span) -> Result<Value, Mistake> {
    let value: Value = Call::new(dtype.name(), &["x"], given, span)?.need("x").at(span)?;
    value.to_array(Some(dtype)).map(Value::Array).at(span)
}

/// How a call of `function` is written.
pub fn usage(function: &str, parameters: &[&str]) -> String {
    format!("{function}({})", parameters.join(", "))
}

impl Call {
    /// The `parameters` after a `*` can only be given by keyword, as can those after a name such as
    /// `*rest`, which takes the remaining arguments as a tuple.
    fn new(
        function: &'static str,
        parameters: &[&'static str],
        mut given: Vec<Given>,
        span: Span,
    ) -> Result<Call, Mistake> {
        let mut positional = parameters.iter().take_while(|x| !x.starts_with('*')).count();
        let unnamed = given.iter().take_while(|argument| argument.keyword.is_none()).count();
        if parameters.get(positional).is_some_and(|&x| x != "*") && unnamed > positional {
            let value = Value::Tuple(given.drain(positional..unnamed).map(|x| x.value).collect());
            given.insert(positional, Given { keyword: None, span, value });
            positional += 1;
        }
        let names = parameters.iter().copied().filter(|&names| names != "*");
        let mut slots: Vec<Slot> = names.map(|names| Slot { names, argument: None }).collect();
        let usage = || usage(function, parameters);
        let mut seen_keyword = false;
        for (position, Given { keyword, span, value }) in given.into_iter().enumerate() {
            let slot = match keyword {
                Some((span, name)) => {
                    seen_keyword = true;
                    let slot = slots.iter_mut().find(|slot| slot.is_named(name));
                    slot.ok_or_else(|| span.mistake(format!("{} has no '{name}'", usage())))?
                }
                None if seen_keyword => {
                    return Err(span.mistake("an argument with no name cannot follow one with"));
                }
                None if position < positional => &mut slots[position],
                None => return Err(span.mistake(format!("too many arguments for {}", usage()))),
            };
            if slot.argument.replace((span, value)).is_some() {
                return Err(span.mistake(format!("{function}: '{}' is given twice", slot.names)));
            }
        }
        Ok(Call { function, span, slots })
    }

    /// Whether it has a parameter `name`, with an argument other than `None`.
    pub fn is_given(&self, name: &str) -> bool {
        let slot = self.slots.iter().find(|slot| slot.is_named(name));
        slot.is_some_and(|slot| !matches!(slot.argument, None | Some((_, Value::None))))
    }

    /// The argument for the parameter `name`, unless it is missing or `None`.
    pub fn get<T: FromValue>(&self, name: &str) -> Outcome<Option<T>> {
        let slot = self.slots.iter().find(|slot| slot.is_named(name)).expect("a listed parameter");
        match &slot.argument {
            None | Some((_, Value::None)) => Ok(None),
            Some((span, value)) => T::from_value(value).map(Some).map_err(|error| {
                span.mistake(format!("{}: {name}: {error}", self.function)).into()
            }),
        }
    }

    /// The argument for `name`, or else `default`. An explicit `None` stays `None`.
    pub fn get_or_integer(&self, name: &str, default: isize) -> Outcome<Option<isize>> {
        let is_missing =
            self.slots.iter().any(|slot| slot.is_named(name) && slot.argument.is_none());
        if is_missing { Ok(Some(default)) } else { self.get(name) }
    }

    pub fn need<T: FromValue>(&self, name: &str) -> Outcome<T> {
        let missing =
            || self.span.mistake(format!("{} needs the argument '{name}'", self.function));
        Ok(self.get(name)?.ok_or_else(missing)?)
    }
}
