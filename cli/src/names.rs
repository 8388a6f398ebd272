//! Functions under the names that their authors gave them.

use std::borrow::Cow;

use cpp_demangle::{DemangleOptions, Symbol};

/// The C++ name behind `symbol`, with its parameters. Any other symbol stays as it is.
pub fn readable(symbol: &str) -> Cow<'_, str> {
    demangled(symbol, DemangleOptions::new().no_return_type())
}

/// The same without parameters, for tables.
pub fn short(symbol: &str) -> Cow<'_, str> {
    demangled(symbol, DemangleOptions::new().no_return_type().no_params())
}

/// Whether `name` is one of the [`spellings`] of `symbol`.
pub fn matches(name: &str, symbol: &str) -> bool {
    name == symbol || (is_mangled(symbol) && spellings(symbol).contains(&without_spaces(name)))
}

/// What a user may call `symbol`, without spaces: itself, or its C++ name with or without its
/// result, parameters, template arguments and namespaces.
pub fn spellings(symbol: &str) -> Vec<String> {
    let short = short(symbol);
    let forms = [&demangled(symbol, DemangleOptions::new()), &readable(symbol), &short];
    let mut all = vec![without_spaces(symbol)];
    for form in forms.map(|form| &**form).into_iter().chain([without_arguments(&short)]) {
        let scopes = without_arguments(&short).match_indices("::").map(|(at, _)| &short[..at + 2]);
        let unqualified = scopes.filter_map(|scope| form.strip_prefix(scope));
        all.extend(unqualified.chain([form]).map(without_spaces));
    }
    all
}

/// `text` without the spaces on which demanglers disagree.
pub fn without_spaces(text: &str) -> String {
    text.split_whitespace().collect()
}

/// A name such as `f` is also the mangling of a type.
fn is_mangled(symbol: &str) -> bool {
    symbol.starts_with("_Z")
}

fn demangled(symbol: &str, options: DemangleOptions) -> Cow<'_, str> {
    let parsed = is_mangled(symbol).then(|| Symbol::new(symbol).ok()).flatten();
    let name = parsed.and_then(|parsed| parsed.demangle_with_options(&options).ok());
    name.map_or(symbol.into(), Cow::Owned)
}

/// `name` without the template arguments at its end.
fn without_arguments(name: &str) -> &str {
    let mut depth = 0;
    let opens = |c| {
        depth += i32::from(c == '>') - i32::from(c == '<');
        depth == 0
    };
    let start = name.ends_with('>').then(|| name.rfind(opens)).flatten();
    &name[..start.unwrap_or(name.len())]
}

#[cfg(test)]
mod tests {
    use super::*;

    const GEMM: &str = "_ZN4blas4gemmIfLi4EEEvPT_i";

    #[test]
    fn a_template_answers_to_each_of_its_names() {
        assert_eq!(readable(GEMM), "blas::gemm<float, 4>(float*, int)");
        let whole = "void blas::gemm<float, 4>(float *, int)";
        for name in [GEMM, whole, "blas::gemm<float,4>", "gemm<float, 4>", "blas::gemm", "gemm"] {
            assert!(matches(name, GEMM), "{name}");
        }
        for name in ["blas", "emm", "gemm<float, 8>", "gemm<float, 4>(int)", ""] {
            assert!(!matches(name, GEMM), "{name}");
        }
        assert!(matches("k", "_ZN12_GLOBAL__N_11kEv"));
    }

    #[test]
    fn other_names_stay_as_they_are() {
        for name in ["f", "_Z", "_Zebra", ""] {
            assert_eq!(readable(name), name);
        }
    }
}
