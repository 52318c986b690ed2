//! The lab's registry, which the tests and the nodes know by the same name.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const INDEX: &str = "application/vnd.oci.image.index.v1+json";

pub struct Registry(pub String);

impl Registry {
    pub fn of_the_lab() -> Self {
        Self(super::needed("LAB_REGISTRY"))
    }

    pub fn web(&self, tag: &str) -> String {
        format!("{}/web:{tag}", self.0)
    }

    /// Makes `tag` name the image that `original` does.
    pub fn tag(&self, original: &str, tag: &str) {
        self.request("PUT", tag, MANIFEST, &self.request("GET", original, MANIFEST, "").1);
    }

    pub fn digest(&self, tag: &str) -> String {
        self.request("GET", tag, MANIFEST, "").0
    }

    /// Makes `tag` name an index of these tags, each for an architecture. Returns its digest.
    pub fn index(&self, tag: &str, images: &[(&str, &str)]) -> String {
        let entry = |(original, architecture): &(&str, &str)| {
            let (digest, manifest) = self.request("GET", original, MANIFEST, "");
            let platform = json!({"os": "linux", "architecture": architecture});
            json!({"mediaType": MANIFEST, "digest": digest, "size": manifest.len(), "platform": platform})
        };
        let index =
            json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": images.iter().map(entry).collect::<Value>()});
        self.request("PUT", tag, INDEX, &index.to_string()).0
    }

    /// The same images at another address, where this machine needs `login`, in base64, and the nodes need none.
    pub fn behind(&self, login: &'static str) -> Self {
        let (listener, address) = (TcpListener::bind("127.0.0.1:0").unwrap(), self.0.clone());
        let guarded = Self(listener.local_addr().unwrap().to_string());
        std::thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let mut reader = BufReader::new(client.try_clone().unwrap());
                if !reader.fill_buf().is_ok_and(|start| start.starts_with(b"GET ")) {
                    continue;
                }
                let head: Vec<String> =
                    reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
                if head.contains(&format!("authorization: Basic {login}")) {
                    let mut server = TcpStream::connect(&address).unwrap();
                    write!(server, "{}\r\nconnection: close\r\n\r\n", head.join("\r\n")).unwrap();
                    let _ = std::io::copy(&mut server, &mut client);
                } else {
                    let challenge = "www-authenticate: Basic realm=\"test\"\r\nconnection: close\r\ncontent-length: 0";
                    let _ = write!(client, "HTTP/1.1 401 X\r\n{challenge}\r\n\r\n");
                }
            }
        });
        guarded
    }

    pub fn address(&self) -> &str {
        &self.0
    }

    /// The digest and the body.
    fn request(&self, method: &str, tag: &str, kind: &str, body: &str) -> (String, String) {
        let mut server = TcpStream::connect(&self.0).unwrap();
        let head =
            format!("host: {}\r\naccept: {kind}\r\ncontent-type: {kind}\r\ncontent-length: {}", self.0, body.len());
        write!(server, "{method} /v2/web/manifests/{tag} HTTP/1.0\r\n{head}\r\n\r\n{body}").unwrap();
        let mut answer = String::new();
        server.read_to_string(&mut answer).unwrap();
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        let digest = head.lines().find_map(|line| line.strip_prefix("Docker-Content-Digest: "));
        (digest.unwrap_or_else(|| panic!("{answer}")).to_owned(), body.to_owned())
    }
}
