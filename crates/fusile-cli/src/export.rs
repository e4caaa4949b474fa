//! `fusile export`: an expression as a function of a shared library, whose parameters are the bound arrays.

use crate::value::{FromValue, Value};
use crate::{Outcome, Program, print};
use fusile::{Array, Library};
use std::path::Path;

pub fn export(program: &Program, name: &str, cpu: Option<&str>, folder: &Path) -> Outcome {
    let mut library = Library::new(name, cpu)?;
    let (expression, mut scope) = program.load()?;
    let examples: Vec<(String, Array)> = scope.arrays();
    let named: Vec<(&str, &Array)> = examples.iter().map(|(name, x)| (name.as_str(), x)).collect();
    library.add_any(&[], &named, |placeholders| -> Outcome<_> {
        for ((name, _), placeholder) in named.iter().zip(placeholders) {
            scope.insert(name, Value::Array(placeholder.clone()));
        }
        let result = scope.result(&expression).map_err(|x| x.show(&program.expression))?;
        Ok(vec![Array::from_value(&result)?])
    })?;
    library.write(folder)?;
    print(
        &[format!("lib{name}.so"), format!("{name}.h")]
            .map(|x| folder.join(x).display().to_string())
            .join("\n"),
    )
}
