//! Whatever is typed gives a value or a marked mistake, and never a panic.

#[path = "../../../tests/rust/mutation.rs"]
mod mutation;

use crate::functions::Function;
use crate::scope::Scope;
use crate::value::Value;
use crate::{bindings, syntax};
use fastrand::Rng;

/// With a space between each two tokens.
const SAMPLES: [&str; 8] = [
    "- 2 ** 2 + 3 // - 2 - 1 % - 2 | 3 ^ 1 & 2 << 1",
    "a [ : : - 1 , 1 : ] [ 0 ] * 1j + v [ None , ... , : - 1 : ] . sum ( )",
    "np . sum ( a , axis = ( 0 , 1 ) , keepdims = True , dtype = float32 )",
    "where ( ( a > 1 ) & ( a <= 3 ) , a , - inf ) . max ( axis = - 1 )",
    "array ( [ [ 1 , 2.5 ] , [ a [ 0 , 0 ] , True ] ] ) @ a . reshape ( 2 , - 1 )",
    "sqrt ( a [ a > 3 ] * a [ a > 3 ] ) . sum ( ) + len ( a [ [ ] ] ) + a . shape [ - 1 ]",
    "einsum ( 'ij,j' , a , v ) + top_k ( v , 2 , mode = 'smallest' ) [ 1 ]",
    "a [ [ 1 , 0 ] , m ] . T . astype ( 'uint8' ) >> ~ v [ m ]",
];

/// Integers are small or else past every limit, so that nothing takes long.
const ARGUMENTS: &str = "a a a v v v m z s h a[m[:2]] 0 0 1 1 2 3 -1 -2 True None 0.5 -0.0 1e300 nan -inf 1j \
    2**62 2**63-1 -2**63 2**64 -2**127 () (0,) (1,0) (2,-1) (0,0) (2,2**62) (-2**63,1) [] [[]] [1,0] [2**63-1] \
    [-2**63] [True,False] [a,a] [v,z] [0.5,nan] int8 uint64 bool float16 complex64 'wrap' 'reflect' \
    'right' 'ij,j' '...i->i' 'ii' '' ...";

fn scope() -> Scope {
    let mut scope = Scope::default();
    let arrays = "a=arange(6.).reshape(2,3) v=[2,0,1] m=v>0 z=zeros((0,2),int8) s=uint64(1) h=a*1j";
    arrays.split(' ').for_each(|binding| bindings::bind(&mut scope, binding).unwrap());
    scope
}

fn parses(source: &str) -> bool {
    syntax::parse(source).map_err(|mistake| assert!(mistake.show(source).ends_with('^'))).is_ok()
}

fn runs(scope: &Scope, source: &str) -> bool {
    let text = match syntax::parse(source).and_then(|expression| scope.result(&expression)) {
        Ok(Value::Array(array)) => fusile::internal::to_str(&array, None).unwrap(),
        Ok(value) => value.to_string(),
        Err(mistake) => {
            assert!(!mistake.show(source).contains("internal compiler error"), "{mistake}");
            return false;
        }
    };
    assert!(!text.is_empty());
    true
}

fn fuzz_characters(cases: u64) {
    let samples = SAMPLES.map(|sample| sample.replace(' ', "").chars().collect());
    let odd = "é×²٣\u{a0}\u{2028}\u{1f600}\0".chars();
    let words: Vec<_> = (' '..='~').chain(odd).map(|character| vec![character]).collect();
    let text = |characters: &[char]| String::from_iter(characters);
    mutation::fuzz(cases, &samples, &words, text, |characters| parses(&text(characters)));
}

fn fuzz_tokens(cases: u64) {
    let (scope, samples) = (scope(), SAMPLES.map(|sample| sample.split(' ').collect()));
    let words = ARGUMENTS.split_whitespace().chain(samples.iter().flat_map(Vec::clone));
    let words: Vec<_> = words.map(|word| vec![word]).collect();
    let text = |tokens: &[&str]| tokens.join(" ");
    mutation::fuzz(cases, &samples, &words, text, |tokens| runs(&scope, &text(tokens)));
}

/// Calls each function with any arguments.
fn fuzz_calls(cases: u64) {
    let (scope, names) = (scope(), Vec::from_iter(Function::names()));
    let arguments = Vec::from_iter(ARGUMENTS.split_whitespace());
    let mut failures = Vec::new();
    let mut accepted = 0;
    for mut rng in (0..cases).map(Rng::with_seed) {
        let name = rng.choice(&names).unwrap();
        let (mut given, mut is_named) = (Vec::new(), false);
        for (place, parameter) in
            Function::named(name).unwrap().parameters().into_iter().enumerate()
        {
            // The first is mostly an array.
            let choices = if place == 0 && rng.u8(..4) > 0 { &arguments[..11] } else { &arguments };
            let (argument, keyword) =
                (rng.choice(choices).unwrap(), parameter.split('|').next().unwrap());
            match () {
                _ if parameter == "*" || rng.usize(..4) < place.min(3) => is_named = true,
                _ if is_named && !keyword.starts_with('*') => {
                    given.push(format!("{keyword}={argument}"))
                }
                _ => given.push(argument.to_string()),
            }
        }
        let source = format!("{name}({}){}", given.join(", "), ["", "", "[0]"][rng.usize(..3)]);
        match std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| runs(&scope, &source))) {
            Ok(is_accepted) => accepted += u64::from(is_accepted),
            Err(_) => failures.push(source),
        }
    }
    println!("{accepted} of {cases} calls were accepted");
    assert!(failures.is_empty() && accepted > cases / 10, "{accepted} accepted; {failures:#?}");
}

#[test]
fn mutated_expressions_give_a_value_or_a_mistake() {
    fuzz_characters(20_000);
    fuzz_tokens(3_000);
    fuzz_calls(3_000);
}

#[test]
#[ignore = "takes minutes"]
fn many_mutated_expressions_give_a_value_or_a_mistake() {
    fuzz_characters(3_000_000);
    fuzz_tokens(500_000);
    fuzz_calls(500_000);
}
