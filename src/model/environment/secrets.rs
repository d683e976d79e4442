//! Guessing whether a variable is a secret. A false positive is reported and costs a `stib env
//! keep`, while a missed secret is written to a private file. So doubt counts as a secret.

/// Words in a name that mark a secret.
const SECRET_WORDS: &str = "KEY KEYS TOKENS AUTH AUTHORIZATION PWD PW PAT PSK JWT BEARER COOKIE COOKIES \
    CREDS DSN WEBHOOK SALT PIN OTP TOTP MNEMONIC PHRASE SAS HMAC SK";
/// These count at the end of a longer word too, as in PGPASSWORD.
const SECRET_ENDINGS: &str = "TOKEN SECRET SECRETS PASSWORD PASSWORDS PASSWD PASSPHRASE PASSCODE PASS \
    CREDENTIAL CREDENTIALS APIKEY ACCESSKEY SECRETKEY PRIVATEKEY PRIVKEY AUTHKEY";
const HARMLESS_ENDINGS: &str = "ASKPASS BYPASS COMPASS";
/// Before KEY, these words mark an identifier or a public key.
const OPEN_KEYS: &str = "PUBLIC PUB PUBLISHABLE SORT CACHE PROJECT PARTITION";
/// A name that ends in one of these says something about a secret, and does not hold it.
const SETTING_WORDS: &str = "FILE FILES FILENAME PATH DIR DIRECTORY FOLDER HOME SOCK SOCKET COMMAND CMD \
    HELPER PROGRAM PROCESS PROVIDER PROVIDERS BACKEND STORE SOURCE URL URI ENDPOINT HOST SERVER ADDR ADDRESS PORT \
    DOMAIN NAME USER USERNAME EMAIL ID ARN REGION PROFILE TYPE MODE METHOD FORMAT ALGORITHM SCOPE SCOPES \
    ISSUER AUDIENCE VERSION TTL MS SECONDS TIMEOUT DELAY TIME EXPIRY EXPIRATION LENGTH SIZE COUNT LIMIT \
    BUDGET ENABLED BINDINGS MAP LAYOUT OPTS OPTIONS PREFERENCE";
/// Parts of names that mark a secret, whatever the name's last word is.
const SECRET_NAMES: &str =
    "ACCESS_KEY_ID SECRET_ID WEBHOOK_URL WEBHOOK_URI BW_SESSION OP_SESSION_ SESSION_KEY";
const SWITCHES: &str = "0 1 TRUE FALSE YES NO ON OFF NONE AUTO";
const KEY_FILE_ENDINGS: &str = ".json .pem .key .p12 .pfx .crt .gpg .asc .txt .toml .yaml .yml";

/// Prefixes that only providers' tokens have.
const TOKEN_STARTS: &str = "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- glrt- gldt- sk-ant- sk-proj- \
    sk-svcacct- sk-or- sk_live_ sk_test_ rk_live_ whsec_ xoxb- xoxp- xoxa- xoxr- xoxs- xoxe- ya29. dop_v1_ \
    dckr_pat_ tskey- AGE-SECRET-KEY- shpat_ lin_api_ glsa_ sntrys_ pypi-Ag GOCSPX- LS0tLS1CRUdJTi";
/// Token prefixes that count only before a long random run, since package names have them too.
const SHORT_TOKEN_STARTS: &str = "sk- sk_ hf_ npm_ AKIA ASIA ABSK AIza eyJ SG. hvs. hvb. gsk_ xai- r8_ \
    pplx- sbp_ ops_ ntn_ secret_ tk_ xapp- ATATT dapi nvapi- glc_ pul-";
const RANDOM_RUN: usize = 12;
/// A shorter run of small letters alone may be a word, as in `ops_administrator`.
const LONGER_THAN_A_WORD: usize = 20;
/// The minimum length of a key that has no known prefix.
const BARE_KEY_BYTES: usize = 32;
const TOKEN_AS_USER_BYTES: usize = 20;
const SECRET_TEXTS: [&str; 6] = [
    "PRIVATE KEY-----",
    "PRIVATE KEY BLOCK-----",
    "hooks.slack.com/",
    "discord.com/api/webhooks/",
    "discordapp.com/api/webhooks/",
    "webhook.office.com/",
];

pub fn looks_secret(name: &str, value: &str) -> bool {
    // The `=` in a list of colours follows a file's name, such as `passwd`.
    // In a filter of logs it follows a module's, such as `auth`.
    let is_list = name.ends_with("COLORS") || name == "RUST_LOG";
    !is_list && (is_named_secret(name, value) || holds_secret(name, value))
}

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// Splits a name into upper-case words. `authToken` has two.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (before, letter) in " ".chars().chain(name.chars()).zip(name.chars()) {
        if before.is_ascii_lowercase() && letter.is_ascii_uppercase() {
            spaced.push(' ');
        }
        spaced.push(letter.to_ascii_uppercase());
    }
    let words = spaced.split(|letter: char| !letter.is_ascii_alphabetic());
    let words = words.filter(|word| !word.is_empty());
    words.map(String::from).collect()
}

/// Whether the last of `words` names a secret.
fn ends_in_secret(words: &[String]) -> bool {
    let ends_in = |list: &str, word: &str| list.split(' ').any(|end| word.ends_with(end));
    match words {
        [.., kind, key] if key == "KEY" && is_in(OPEN_KEYS, kind) => false,
        [.., word] => {
            is_in(SECRET_WORDS, word)
                || (ends_in(SECRET_ENDINGS, word) && !ends_in(HARMLESS_ENDINGS, word))
        }
        [] => false,
    }
}

fn is_named_secret(name: &str, value: &str) -> bool {
    let words = words(name);
    let is_listed = SECRET_NAMES.split(' ').any(|part| name.contains(part));
    let is_setting = words.last().is_some_and(|last| is_in(SETTING_WORDS, last))
        || name.starts_with("GIT_CONFIG_KEY_")
        || name.starts_with("PASSWORD_STORE_");
    let has_secret_word = (1..=words.len()).any(|end| ends_in_secret(&words[..end]));
    (is_listed || (has_secret_word && !is_setting)) && !is_harmless_value(&words, value)
}

/// Whether the value is no secret despite its name: a switch, a number of tokens or a path.
fn is_harmless_value(words: &[String], value: &str) -> bool {
    let is_amount = words.iter().any(|word| is_in("TOKENS MAX MIN", word))
        && value.trim_end_matches(['k', 'K']).parse::<f64>().is_ok();
    let value = value.trim();
    value.is_empty() || is_in(SWITCHES, &value.to_ascii_uppercase()) || is_amount || is_path(value)
}

/// A key in base64 can begin with a slash too, but hardly with a folder's name in lower case.
fn is_path(value: &str) -> bool {
    let is_folder = |name: &str| name.len() > 2 && !name.contains(char::is_uppercase);
    let top = value
        .strip_prefix('/')
        .and_then(|rest| rest.split_once('/'));
    top.is_some_and(|(top, _)| is_folder(top) || top == "Users")
        || (["~/", "./", "../"].iter()).any(|start| value.starts_with(start))
        || KEY_FILE_ENDINGS.split(' ').any(|end| value.ends_with(end))
}

fn holds_secret(name: &str, value: &str) -> bool {
    let is_proxy = name.to_ascii_uppercase().ends_with("PROXY");
    let mut pieces = value.split(|letter: char| letter.is_whitespace() || letter == ',');
    SECRET_TEXTS.iter().any(|text| value.contains(text))
        || value.split(|letter| !is_in_name(letter)).any(is_token)
        || pieces.any(|piece| has_password(piece, is_proxy))
        || assigns_secret(value)
        || is_bare_key(name, value)
}

/// Whether all of `value` is random text in base64. A digest or an id in hexadecimal is not.
fn is_bare_key(name: &str, value: &str) -> bool {
    let is_open = |word: &String| is_in(SETTING_WORDS, word) || is_in(OPEN_KEYS, word);
    let is_base64 = |letter: u8| letter.is_ascii_alphanumeric() || b"+/=_-:".contains(&letter);
    let count = |is_kind: fn(&u8) -> bool| value.bytes().filter(is_kind).count();
    // Names and paths have few capitals, or many dashes.
    let rarer_case = count(u8::is_ascii_uppercase).min(count(u8::is_ascii_lowercase));
    value.len() >= BARE_KEY_BYTES
        && value.bytes().all(is_base64)
        && rarer_case * 5 >= value.len()
        && count(u8::is_ascii_digit) > 0
        && value.matches(['-', '_']).count() * 10 < value.len()
        && !is_path(value)
        && !words(name).iter().any(is_open)
}

fn is_in_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "_-.".contains(letter)
}

fn is_token(word: &str) -> bool {
    let rests = |starts: &'static str| {
        let starts = starts.split(' ');
        starts.filter_map(|start| word.strip_prefix(start))
    };
    let is_random = |rest: &str| {
        let mut runs = rest.split(['_', '-', '.']);
        runs.any(
            |run| match run.bytes().all(|letter| letter.is_ascii_lowercase()) {
                true => run.len() >= LONGER_THAN_A_WORD,
                false => run.len() >= RANDOM_RUN,
            },
        )
    };
    rests(TOKEN_STARTS).any(|rest| rest.len() > 3) || rests(SHORT_TOKEN_STARTS).any(is_random)
}

/// Whether an address in `text` has a password.
fn has_password(text: &str, is_proxy: bool) -> bool {
    // A proxy's address and Go's address of a database need no scheme.
    let needs_scheme = text.contains("://") || !(is_proxy || text.contains("@tcp("));
    let mut addresses = text.split("://").skip(needs_scheme.into());
    addresses.any(|address| {
        address
            .rsplit_once('@')
            .is_some_and(|(login, _)| is_login(login))
    })
}

/// Whether the text before an `@` has a password, or a token as its user name. The text may instead
/// be a host, an optional port and the start of a path.
fn is_login(text: &str) -> bool {
    let (user, password) = text.split_once(':').unwrap_or((text, ""));
    let port = password
        .split_once('/')
        .map(|(port, _)| port.parse::<u16>());
    let is_host = user.contains('/') || matches!(port, Some(Ok(_)));
    let is_token = user.len() >= TOKEN_AS_USER_BYTES && !user.contains('.');
    !is_host && (!password.is_empty() || is_token)
}

/// Finds `password=x`, `"api_key": "x"`, `Authorization: x`, `--token x` and `Bearer x`.
fn assigns_secret(text: &str) -> bool {
    let mut start = 0;
    text.split_inclusive(|letter| !is_in_name(letter))
        .any(|piece| {
            let name = piece.trim_end_matches(|letter| !is_in_name(letter));
            let (before, after) = (&text[..start], &text[start + name.len()..]);
            start += piece.len();
            let after = after.trim_start_matches(['"', '\'', '\\']);
            let words = words(name);
            let is_header = is_in("AUTHORIZATION X-API-KEY", &name.to_ascii_uppercase());
            let is_assigned = match after.chars().next() {
                Some('=') => true,
                Some(':') => is_header || after[1..].starts_with([' ', '"', '\\']),
                Some(' ') => name.starts_with("--") || name == "Bearer",
                _ => false,
            };
            let is_signature = name == "sig" || name.ends_with("Signature");
            if !is_assigned || before.ends_with('/') || !(is_signature || ends_in_secret(&words)) {
                return false;
            }
            let mut values = after[1..].split([' ', '"', '\'', '\\', ',', ';', '&']);
            let value = values.find(|value| !value.is_empty()).unwrap_or_default();
            // A short value of a bare `key` is more likely a name.
            let is_name = words == ["KEY"] && value.len() < RANDOM_RUN;
            !is_name && !value.starts_with('-') && !is_harmless_value(&words, value)
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The lines of `table`, each `NAME=value`, that are or are not taken for secrets.
    fn judged(table: &str, as_secret: bool) -> Vec<&str> {
        let is_wanted = |line: &&str| {
            let (name, value) = line.split_once('=').unwrap();
            looks_secret(name, value) == as_secret
        };
        table.lines().map(str::trim).filter(is_wanted).collect()
    }

    #[test]
    fn a_secret_is_known_by_its_name() {
        let table = "ANTHROPIC_API_KEY=dummy
            GH_TOKEN=x
            AWS_ACCESS_KEY_ID=id
            AWS_SECRET_ACCESS_KEY=/Jal3XUtnFEMI/K7MDENG/bPxRfiCY
            AWS_BEARER_TOKEN_BEDROCK=x
            PGPASSWORD=123456
            MYSQL_PWD=/root
            SSHPASS=x
            DB_PASS=x
            OPENAI_KEY_2=x
            SECRET_KEY_BASE=x
            TF_TOKEN_app_terraform_io=x
            npm_config__authToken=x
            ORG_GRADLE_PROJECT_signingPassword=x
            SLACK_WEBHOOK_URL=https://example.com/x
            API_TOKENS=a,b
            BW_SESSION=x
            OP_SESSION_team=x
            VAULT_SECRET_ID=x
            REDISCLI_AUTH=x
            GITHUB_PAT=x
            COSMOS_PRIMARY_KEY=x
            GOOGLE_CREDENTIALS={}";
        assert_eq!(judged(table, false), [""; 0]);
    }

    #[test]
    fn a_secret_is_known_by_its_value() {
        let table = r#"A=ghp_madeUp
            A=--header x:sk-ant-madeup
            A=sk-0123456789abcdef0123
            A=AKIAMADEUPMADEUP0000
            A=eyJhbGciOiJub25lIn0.e30.x
            A=-----BEGIN OPENSSH PRIVATE KEY-----
            DATABASE_URL=postgres://me:pw@db/app
            DATABASE_URL=postgres://me:p/w@db/app
            REDIS_URL=redis://:pw@cache
            https_proxy=me:pw@proxy:3128
            GOPROXY=https://one.example/,https://me:pw@two.example
            MIRRORS=https://one.example/x;https://me:pw@two.example
            A=me:pw@tcp(db:3306)/app
            A=https://0123456789abcdef0123456789@errors.example/1
            ANTHROPIC_BASE_URL=https://gateway.example/?api_key=x
            ANTHROPIC_CUSTOM_HEADERS=X-Team-Token: x
            OTEL_EXPORTER_OTLP_HEADERS=a=b,x-api-key=x
            GIT_CONFIG_VALUE_0=AUTHORIZATION: basic eA==
            GIT_CONFIG_KEY_0=url.https://me:pw@example.com/.insteadOf
            JAVA_TOOL_OPTIONS=-Xmx1g -Dhttp.proxyPassword=x
            A=Server=db;User Id=me;Password=x
            A=AccountName=me;AccountKey=eA==
            A={"client_secret":"x"}
            A=deploy --token x
            A=Bearer x
            A=hf_abcdefghijklmnopqrstuvwxyz
            A=wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY
            A=123456789:Zk3pQ9vLx2Tb7RmW8cYd4HsN6uJe1AgF0oV
            A=https://hooks.slack.com/services/T0/B0/x
            TOKEN_FILE=glpat-madeup"#;
        assert_eq!(judged(table, false), [""; 0]);
    }

    #[test]
    fn a_setting_is_no_secret() {
        let table = "MAX_THINKING_TOKENS=31999
            CLAUDE_CODE_MAX_OUTPUT_TOKENS=8000
            CLAUDE_CODE_SKIP_BEDROCK_AUTH=1
            CLAUDE_CODE_API_KEY_HELPER_TTL_MS=60000
            ANTHROPIC_BASE_URL=https://gateway.example:8443/v1
            AWS_WEB_IDENTITY_TOKEN_FILE=token
            AWS_PROFILE=ops_administrator
            AWS_AUTH_SCHEME_PREFERENCE=sigv4
            VIRTUAL_ENV=/home/me/sk-classification/.venv
            CARGO_REGISTRY_GLOBAL_CREDENTIAL_PROVIDERS=cargo:libsecret
            RUST_LOG=auth=debug,info
            DOCKER_HOST=ssh://firstname.lastname.admin@box
            SHEET_ID=Zk3pQ9vLx2Tb7RmW8cYd4HsN6uJe1AgF0oVi5KtB
            A=TheBloke/Mistral-7B-Instruct-v2-GPTQ-Chat
            GOOGLE_APPLICATION_CREDENTIALS=/home/Me/Keys/prod2
            GOOGLE_APPLICATION_CREDENTIALS=key.json
            CLAUDE_CODE_CLIENT_KEY=~/client
            SSH_AUTH_SOCK=agent
            SUDO_ASKPASS=ask
            XAUTHORITY=x
            GIT_AUTHOR_NAME=Me
            GIT_AUTHOR_EMAIL=me@example.com
            GIT_CONFIG_KEY_0=user.name
            GIT_SSH_COMMAND=ssh -o StrictHostKeyChecking=accept-new -o PasswordAuthentication=no
            TOKENIZERS_PARALLELISM=maybe
            KEYMAP=us
            KEYTIMEOUT=20
            MONKEY=banana
            PYTHON_KEYRING_BACKEND=keyring.backends.null.Keyring
            PASSWORD_STORE_DIR=store
            STRIPE_PUBLIC_KEY=x
            GH_TOKEN=
            HTTPS_PROXY=http://proxy:3128
            NO_PROXY=auth:8080,.example.com
            A=https://registry.example:4873/@scope
            A=ssh://git@example.com:22/a.git
            A=git@example.com:a/b.git
            A=image:1@sha256:0123456789abcdef0123456789abcdef
            A=0123456789abcdef0123456789abcdef01234567
            A=--use-key --verbose
            A=日本語 é:ü=ß
            PYTHONPATH=/opt/sk-learn:/srv/auth:/opt/node@20/secret:/bin
            LS_COLORS=*.key=00;35:*passwd=01;31";
        assert_eq!(judged(table, true), [""; 0]);
    }
}
