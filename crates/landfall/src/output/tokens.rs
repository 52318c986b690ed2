//! What `token` prints.

use landfall_server::Token;
use serde_json::json;

use super::Output;
use super::text::{sanitize, utc};

impl Output {
    /// Bypasses `record`, so that the secret never reaches the `--report` file.
    pub(crate) fn new_token(&mut self, secret: &str) {
        self.result(&if self.is_json { format!("{}\n", json!({"token": secret})) } else { format!("{secret}\n") });
    }

    pub(crate) fn tokens(&mut self, tokens: &[Token]) {
        tokens.iter().for_each(|token| self.record(token));
        let cells = |token: &Token| {
            let (role, end) =
                (if token.admin { "admin" } else { "user" }, token.expires_at.map_or("never".to_owned(), utc));
            vec![sanitize(&token.user), sanitize(&token.id), role.to_owned(), utc(token.created_at), end]
        };
        self.table(&["USER", "ID", "ROLE", "CREATED", "EXPIRES"], tokens.iter().map(cells));
    }
}
