//! The `name=file` and `name=expression` arguments.

use crate::scope::Scope;
use crate::value::Value;
use crate::{Outcome, syntax};
use fusile::{Array, Npz};
use std::path::Path;

pub fn bind(scope: &mut Scope, binding: &str) -> Outcome {
    let split = binding.split_once('=').map(|(name, source)| (name.trim(), source));
    let Some((name, source)) = split.filter(|(name, _)| syntax::is_name(name)) else {
        return Err(format!(
            "{binding:?} is not NAME=FILE or NAME=EXPRESSION. \
             If it is a part of the expression, put the whole expression in quotes."
        )
        .into());
    };
    if scope.has(name) {
        return Err(format!("the name '{name}' is bound twice").into());
    }
    let path = Path::new(source);
    let value = if has_extension(path, "npz") {
        Value::archive(Npz::open(path)?)
    } else if has_extension(path, "npy")
        || path.is_absolute()
        || path.starts_with(".")
        || path.starts_with("..")
    {
        Value::Array(Array::load(path)?)
    } else {
        match syntax::parse(source).and_then(|expression| scope.result(&expression)) {
            Ok(value) => value,
            Err(_) if path.is_file() => Value::Array(Array::load(path)?),
            Err(mistake) => return Err(format!("in {name}: {}", mistake.show(source)).into()),
        }
    };
    scope.insert(name, value);
    Ok(())
}

pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}
