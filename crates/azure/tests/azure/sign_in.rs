use tendon_azure::{ArmClient, Connection, Options};
use tendon_ports::{Arm, Store};
use tokio::runtime::Handle;

use crate::network::serve_once;
use crate::server::Server;

const APP: &str = "AZURE_CLIENT_ID=app AZURE_TENANT_ID=tenant";

/// The authorization that ARM saw, or the error.
async fn bearer(client: &ArmClient) -> String {
    client
        .read("/arm", "v", &[])
        .await
        .map_or_else(|error| error.to_string(), |json| json["bearer"].as_str().unwrap().into())
}

#[tokio::test]
async fn a_secret_signs_in_once_and_only_when_needed() {
    for variables in [
        &format!("{APP} AZURE_CLIENT_SECRET=s&=1"),
        "AZURE_CLIENT_ID=other AZURE_CLIENT_SECRET= ARM_CLIENT_ID=app ARM_TENANT_ID=tenant ARM_CLIENT_SECRET=s&=1",
    ] {
        let server = Server::start().await;
        let client = server.connect(variables).client();
        assert!(server.requests().is_empty());
        assert_eq!(futures::future::join_all((0..3).map(|_| bearer(&client))).await, ["Bearer t1"; 3]);
        let form = "client_id=app&client_secret=s&=1&grant_type=client_credentials&scope=api://arm//.default";
        assert_eq!(server.requests()[0], format!("/tenant/oauth2/v2.0/token [] {form}"));
        assert_eq!(server.requests().len(), 4);
    }
}

#[tokio::test]
async fn each_federation_brings_its_assertion() {
    let pipelines = "SYSTEM_OIDCREQUESTURI=URL/pipelines SYSTEM_ACCESSTOKEN=job AZURESUBSCRIPTION_SERVICE_CONNECTION_ID=c";
    for (variables, asked, assertion) in [
        (
            "ACTIONS_ID_TOKEN_REQUEST_URL=URL/github?v=2 ACTIONS_ID_TOKEN_REQUEST_TOKEN=job",
            Some("/github?v=2&audience=api://AzureADTokenExchange [Bearer job]"),
            "from-github",
        ),
        (pipelines, Some("/pipelines?api-version=7.1&serviceConnectionId=c [Bearer job]"), "from-pipelines"),
        ("AZURE_FEDERATED_TOKEN_FILE=DIR/token", None, "from-file"),
        ("ARM_OIDC_TOKEN=given", None, "given"),
    ] {
        let server = Server::start().await;
        std::fs::write(server.folder.path().join("token"), "from-file\r\n").unwrap();
        assert_eq!(bearer(&server.connect(&format!("{APP} {variables}")).client()).await, "Bearer t1");
        let requests = server.requests();
        let [first @ .., login, _] = &requests[..] else { panic!("{requests:?}") };
        assert_eq!(first.first().map(String::as_str), asked);
        assert!(login.contains(&format!("client_assertion={assertion}&")), "{login}");
    }
}

#[tokio::test]
async fn a_token_is_renewed_when_it_runs_out_or_is_refused() {
    let server = Server::start().await;
    let client = server.connect(&format!("{APP} AZURE_CLIENT_SECRET=s")).client();
    server.book.lock().unwrap().lifetime = 1;
    assert_eq!(bearer(&client).await, "Bearer t1");
    server.book.lock().unwrap().lifetime = 3600;
    assert_eq!([bearer(&client).await, bearer(&client).await], ["Bearer t2"; 2]);
    server.book.lock().unwrap().revoked = Some("Bearer t2");
    assert_eq!(<[String; 2]>::from(tokio::join!(bearer(&client), bearer(&client))), ["Bearer t3"; 2]);
}

#[tokio::test]
async fn each_failure_says_what_to_do() {
    let server = Server::start().await;
    for (variables, expected) in [
        ("", "(az not found on PATH). Run `az login`"),
        ("AZURE_CLIENT_ID=app", "`--sandbox`"),
        ("ACTIONS_ID_TOKEN_REQUEST_URL=URL/github ACTIONS_ID_TOKEN_REQUEST_TOKEN=job", "Run `az login`"),
        ("ARM_CLIENT_SECRET=s ARM_CLIENT_ID=app", "`ARM_CLIENT_SECRET` is set, so `ARM_TENANT_ID` must be"),
        ("AZURE_CLIENT_CERTIFICATE_PATH=c", "cannot sign in with a certificate"),
        (
            &format!("{APP} AZURE_CLIENT_SECRET=wrong"),
            "as `app` with a client secret: AADSTS7000215: Invalid",
        ),
        (&format!("{APP} AZURE_FEDERATED_TOKEN_FILE=DIR/missing"), "missing"),
        (
            &format!("{APP} ACTIONS_ID_TOKEN_REQUEST_URL=URL/x ACTIONS_ID_TOKEN_REQUEST_TOKEN=j"),
            "gave no token",
        ),
    ] {
        let message = bearer(&server.connect(variables).client()).await;
        assert!(message.contains(expected) && !message.contains("wrong"), "{message}");
    }
}

#[cfg(unix)]
fn install_az(server: &Server) -> impl Fn() -> String {
    let script = r#"#!/bin/sh
        echo "$*" >> "$AZURE_CONFIG_DIR/calls"
        echo '{"id": "default", "accessToken": "from-az", "expires_on": 4102444800, "tokenType": "Bearer"}'"#;
    // A file that this process had open for writing could be busy in another test's child.
    let mut install = std::process::Command::new("sh");
    install.args(["-c", r#"printf %s "$0" > az && chmod +x az"#, script]).current_dir(server.folder.path());
    assert!(install.status().unwrap().success());
    let calls = server.folder.path().join("calls");
    move || std::fs::read_to_string(&calls).unwrap_or_default()
}

#[cfg(unix)]
#[tokio::test]
async fn az_gives_the_token_and_the_default_subscription() {
    let server = Server::start().await;
    let calls = install_az(&server);
    let connection = server.connect("");
    let client = connection.client();
    assert_eq!([bearer(&client).await, bearer(&client).await], ["Bearer from-az"; 2]);
    assert_eq!(connection.subscription().await.unwrap().as_deref(), Some("default"));
    assert_eq!(
        calls(),
        "account get-access-token --output json --scope api://arm//.default\naccount show --output json\n"
    );

    let id = "00000000-0000-0000-0000-000000000001";
    let named = server.connect(&format!("ARM_SUBSCRIPTION_ID={id} AZURE_TENANT_ID=tenant"));
    assert_eq!(named.subscription().await.unwrap().as_deref(), Some(id));
    bearer(&named.client()).await;
    assert_eq!(
        calls().lines().skip(2).collect::<Vec<_>>(),
        [format!("{} --subscription {id}", calls().lines().next().unwrap())]
    );
}

#[cfg(unix)]
#[tokio::test]
async fn a_subscriptions_name_reaches_az_as_it_is() {
    let server = Server::start().await;
    let calls = install_az(&server);
    for name in ["Payments (Prod)", "Pay-As-You-Go Dev/Test", "Enterprise – $(exit 1) \"MPN\""] {
        let options = Options { subscription: Some(name.into()), ..Options::default() };
        assert_eq!(bearer(&server.connect_with(options, "").client()).await, "Bearer from-az");
        assert!(calls().ends_with(&format!("--subscription {name}\n")), "{}", calls());
    }
}

#[cfg(unix)]
#[tokio::test]
async fn only_in_the_azure_cli_task_does_a_pipeline_take_the_subscription_from_az() {
    let server = Server::start().await;
    let _calls = install_az(&server);
    let job = format!("{APP} SYSTEM_OIDCREQUESTURI=URL/pipelines SYSTEM_ACCESSTOKEN=job");
    for (variable, expected) in [("AZURESUBSCRIPTION", Some("default")), ("ARM_ADO_PIPELINE", None)] {
        let connection = server.connect(&format!("{job} {variable}_SERVICE_CONNECTION_ID=c"));
        assert_eq!(connection.subscription().await.unwrap().as_deref(), expected);
    }
}

#[tokio::test]
async fn only_a_write_carries_the_tokens_of_other_tenants() {
    let server = Server::start().await;
    let options = Options { aux_tenants: vec!["second".into(), "third".into()], ..Options::default() };
    let client = server.connect_with(options, &format!("{APP} AZURE_CLIENT_SECRET=s")).client();
    assert_eq!(client.read("/arm", "v", &[]).await.unwrap()["auxiliary"], "");
    assert_eq!(server.requests().len(), 2);
    let (id, body) =
        (crate::script::RESOURCE.parse().unwrap(), tendon_arm::Known::literal(serde_json::json!({})));
    assert_eq!(client.put(&id, "v", &body).await.unwrap()["auxiliary"], "Bearer of-second, Bearer of-third");
}

#[test]
fn auxiliary_tenants_that_cannot_work_are_refused() {
    for (tenants, token, expected) in [
        ("a,b,c,d", "", "at most 3"),
        ("a/b", "", "neither"),
        ("--debug", "", "neither"),
        ("a", "t", "need a sign-in"),
    ] {
        let options =
            Options { aux_tenants: tenants.split(',').map(Into::into).collect(), ..Options::default() };
        let error =
            Connection::open(options, [("TENDON_ACCESS_TOKEN", token)].into_iter().collect()).err().unwrap();
        assert!(error.0.contains(expected), "{error}");
    }
}

#[tokio::test]
async fn the_bundle_of_curl_is_trusted_too() {
    let server = Server::start().await;
    let variables = "REQUESTS_CA_BUNDLE= CURL_CA_BUNDLE=DIR/ca.pem TENDON_ACCESS_TOKEN=given";
    assert_eq!(bearer(&server.connect(variables).client()).await, "Bearer given");
}

#[cfg(unix)]
#[tokio::test]
async fn a_token_goes_only_where_it_was_issued_for() {
    let (cloud, other) = (Server::start().await, Server::start().await);
    let calls = install_az(&cloud);
    let elsewhere = || Options { endpoint: Some(other.url.clone()), ..Options::default() };
    let trust = format!("REQUESTS_CA_BUNDLE={}", other.folder.path().join("ca.pem").display());
    let connection = cloud.connect_with(elsewhere(), &trust);
    assert!(bearer(&connection.client()).await.contains("set `TENDON_ACCESS_TOKEN`"));
    assert_eq!(connection.subscription().await.unwrap(), None);

    let given = cloud.connect_with(elsewhere(), &format!("{trust} TENDON_ACCESS_TOKEN=given"));
    let listed =
        given.blob_store(&format!("{}/account/state", other.url), Handle::current()).unwrap().stacks().await;
    assert!(listed.unwrap_err().to_string().contains("add a SAS"));
    assert_eq!((calls(), other.requests()), (String::new(), Vec::new()));
    assert_eq!(bearer(&given.client()).await, "Bearer given");
}

/// The SDK reads this endpoint from the process's own environment, so the test runs itself again.
#[tokio::test]
async fn a_managed_identity_is_used_only_when_named() {
    if std::env::var("IDENTITY_HEADER").is_ok_and(|header| header == "from-this-test") {
        let server = Server::start().await;
        assert!(bearer(&server.connect("AZURE_CLIENT_ID=app").client()).await.contains("az login"));
        let named = server.connect("AZURE_CLIENT_ID=app AZURE_TOKEN_CREDENTIALS=ManagedIdentityCredential");
        return assert_eq!(bearer(&named.client()).await, "Bearer managed");
    }
    let (url, server) = serve_once(concat!(
        "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n",
        r#"{"access_token":"managed","expires_on":"4102444800","token_type":"Bearer","resource":"r"}"#
    ));
    let mut again = std::process::Command::new(std::env::current_exe().unwrap());
    again.arg("a_managed_identity_is_used_only_when_named").env_remove("IDENTITY_SERVER_THUMBPRINT");
    let output =
        again.env("IDENTITY_ENDPOINT", url).env("IDENTITY_HEADER", "from-this-test").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    assert!(server.join().unwrap().contains("client_id=app"));
}

/// Opening sends nothing.
fn open(
    cloud: Option<&str>,
    endpoint: Option<&str>,
    variables: &[(&str, &str)],
) -> Result<Connection, String> {
    let options =
        Options { cloud: cloud.map(Into::into), endpoint: endpoint.map(Into::into), ..Options::default() };
    Connection::open(options, variables.iter().copied().collect()).map_err(|error| error.0)
}

#[test]
fn the_cloud_comes_from_a_flag_a_variable_or_an_address() {
    let name = |cloud, endpoint, variables| {
        open(cloud, endpoint, variables).map(|opened| opened.cloud().name.clone())
    };
    let china = [("ARM_ENVIRONMENT", "china")];
    assert_eq!(name(None, None, &[("AZURE_ENVIRONMENT", "prod")]).unwrap(), "AzureCloud");
    assert_eq!(name(None, None, &china).unwrap(), "AzureChinaCloud");
    assert_eq!(name(Some("azurebleucloud"), None, &china).unwrap(), "AzureBleuCloud");
    assert_eq!(name(None, Some("https://management.usgovcloudapi.net/"), &[]).unwrap(), "AzureUSGovernment");
    assert_eq!(
        name(None, None, &[("AZURE_AUTHORITY_HOST", "login.chinacloudapi.cn")]).unwrap(),
        "AzureChinaCloud"
    );
    assert!(name(Some("mars"), None, &[]).unwrap_err().contains("use one of AzureCloud, "));
}

#[test]
fn only_the_clouds_own_registries_and_named_ones_are_trusted() {
    let sign_in =
        open(None, None, &[("TENDON_TRUSTED_REGISTRIES", "a.test, B.test:8")]).unwrap().registry_sign_in();
    let is_trusted = |host| sign_in.tokens_for(&format!("https://{host}").parse().unwrap()).is_some();
    assert!(["x.azurecr.io", "a.test", "b.test:8"].into_iter().all(is_trusted));
    assert!(
        !["xazurecr.io", "x.azurecr.io.test", "x.azurecr.io:8", "x.azurecr.cn", "b.test"]
            .into_iter()
            .any(is_trusted)
    );
}
