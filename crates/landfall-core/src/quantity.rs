//! Exact parsing of Kubernetes resource quantities.

/// Parses the API server's canonical form, an integer and a suffix, into milli-units.
pub(crate) fn parse(text: &str) -> Option<u128> {
    let (digits, suffix) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let power = |letters: [&str; 6], unit: &str| {
        letters.iter().zip(1..).find(|(letter, _)| **letter == unit).map(|(_, power)| power)
    };
    let unit = match suffix {
        "m" => return digits.parse().ok(),
        "" => 1,
        _ if suffix.ends_with('i') => 1024_u128.pow(power(["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"], suffix)?),
        _ if suffix.starts_with('e') => 10_u128.checked_pow(suffix[1..].parse().ok()?)?,
        _ => 1000_u128.pow(power(["k", "M", "G", "T", "P", "E"], suffix)?),
    };
    digits.parse::<u128>().ok()?.checked_mul(unit)?.checked_mul(1000)
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn each_suffix_has_its_value() {
        let values = ["500m", "2", "1Ki", "1G", "12e3", "1Gb", ""].map(parse);
        assert_eq!(
            values,
            [Some(500), Some(2000), Some(1_024_000), Some(1_000_000_000_000), Some(12_000_000), None, None]
        );
    }
}
