package transport

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// harmless are other clients' parameters that tune what redisid does not have, or does by
// itself. They are listed, not matched, so that a misspelt one of ours is still an error.
var harmless = strings.Fields(`
	protocol unstable_resp3 client_name client_cache context_timeout_enabled
	disable_identity disableIdentity identity_suffix identitySuffix auth_empty_password sentinel_auth_empty_password
	pool_size pool_fifo pool_timeout min_idle_conns max_idle_conns max_active_conns max_concurrent_dials max_connections
	idle_timeout max_conn_age conn_max_idle_time conn_max_lifetime conn_max_lifetime_jitter conn_max_lifetime_reap_interval
	pipeline_pool_size pipeline_min_idle_conns pipeline_read_buffer_size pipeline_write_buffer_size read_buffer_size write_buffer_size
	max_retries min_retry_backoff max_retry_backoff dialer_retries dialer_retry_timeout max_redirects failing_timeout_seconds retry_on_timeout
	read_only replica_only route_by_latency route_by_latency_tolerance route_randomly use_disconnected_replicas
	timeout read_timeout write_timeout socket_timeout socket_connect_timeout socket_keepalive health_check_interval
	decode_responses encoding`)

// params are a URL's parameters. Each is removed as it is read.
type params struct{ url.Values }

func parseParams(query string) (params, error) {
	values, err := url.ParseQuery(query)
	if err != nil {
		return params{}, errors.New("its parameters are malformed: percent-encode their values")
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		// A ? in a password puts the rest of it here.
		isWord := values.Get(name) == "" && !strings.Contains(query, name+"=")
		if !plainName.MatchString(name) || (isWord && name != "skip_verify") {
			return params{}, errors.New("it has an unknown parameter: see docs/clients.md, and percent-encode the password")
		}
	}
	return params{values}, nil
}

var plainName = regexp.MustCompile(`^[A-Za-z_-]{1,40}3?$`)

// own are the parameters that choose a server, a login or how far it is trusted.
var own = strings.Fields(`
	db addr master_name master_set username password sentinel_username sentinel_password family dial_timeout
	ssl ssl_cert_reqs skip_verify tls_ca_file tls_cert_file tls_key_file tls_server_name tls_verify_node_host`)

// checkValues refuses what clients read in different ways, and what an unset variable leaves.
func (p params) checkValues() error {
	for _, name := range own {
		given := p.Values[name]
		switch {
		case name == "skip_verify" && slices.Contains(given, ""):
			return errors.New("its skip_verify has no value, which go-redis reads as false and rueidis as true: write skip_verify=true, or leave it out")
		case slices.Contains(given, ""):
			return fmt.Errorf("its %s is empty, as an unset variable would leave it: give it a value, or leave it out", name)
		case name != "addr" && slices.ContainsFunc(given, func(value string) bool { return value != given[0] }):
			return fmt.Errorf("it gives %s different values, of which go-redis takes the last and rueidis the first: give one", name)
		}
	}
	if p.Has("master_name") && p.Has("master_set") && p.Get("master_name") != p.Get("master_set") {
		return errors.New("its master_name, which go-redis reads, is not its master_set, which rueidis does: give one")
	}
	return nil
}

func (p params) take(name string) string {
	defer p.Del(name)
	return p.Get(name)
}

func (p params) leftOver() error {
	for _, name := range slices.Sorted(maps.Keys(p.Values)) {
		if slices.Contains(harmless, name) {
			continue
		} else if strings.Contains(p.Get(name), "@") {
			name = "(not shown)" // it may be the middle of a password
		}
		return fmt.Errorf("it has an unknown parameter, or one that its scheme does not take: %s: see docs/clients.md", name)
	}
	return nil
}

// tune reads what any topology takes.
func (p params) tune(d *dialer) (err error) {
	d.login = d.login.with(p.take("username"), p.take("password"))
	d.wantsOwnName, err = p.flag("tls_verify_node_host")
	if err != nil {
		return err
	}
	switch family := p.take("family"); {
	case family == "" || family == "0" || d.network == "unix":
	case family == "4" || family == "6":
		d.network += family
	default:
		return errors.New("its family must be 0, 4 or 6")
	}
	timeout := cmp.Or(p.take("dial_timeout"), "0")
	if _, err := strconv.Atoi(timeout); err == nil {
		timeout += "s" // as go-redis reads it
	}
	if d.timeout, err = time.ParseDuration(timeout); err != nil {
		return errors.New("its dial_timeout must be a number of seconds, or a time such as 500ms")
	}
	return nil
}

func (p params) flag(name string) (bool, error) {
	value, err := strconv.ParseBool(cmp.Or(p.take(name), "false"))
	if err != nil {
		return false, fmt.Errorf("its %s must be true or false", name)
	}
	return value, nil
}

// secure returns the TLS settings that result from base, the scheme and the parameters, or nil for no TLS.
func (p params) secure(base *tls.Config, byScheme bool) (*tls.Config, error) {
	hasSSL := p.Has("ssl")
	ssl, err := p.flag("ssl")
	if byScheme && hasSSL && !ssl && err == nil {
		return nil, errors.New("its scheme turns TLS on, and its ssl turns it off: leave one out")
	}
	skip, skipErr := p.flag("skip_verify")
	if err = cmp.Or(err, skipErr); err != nil {
		return nil, err
	}
	if checks := strings.ToLower(p.take("ssl_cert_reqs")); checks != "" && checks != "required" && checks != "cert_required" && !skip {
		return nil, errors.New("its ssl_cert_reqs would accept any server: set tls_ca_file in its place or, to mean that, add skip_verify=true")
	}
	ca, cert, key, name := p.take("tls_ca_file"), p.take("tls_cert_file"), p.take("tls_key_file"), p.take("tls_server_name")
	if base == nil && !byScheme && !ssl {
		if skip || ca+cert+key+name != "" {
			return nil, errors.New("it has TLS parameters, so its scheme must start with rediss or valkeys")
		}
		return nil, nil
	}

	config := cmp.Or(base.Clone(), new(tls.Config))
	config.ServerName, config.InsecureSkipVerify = cmp.Or(name, config.ServerName), skip || config.InsecureSkipVerify
	if ca != "" {
		roots, err := readPEM("tls_ca_file", ca)
		if config.RootCAs = x509.NewCertPool(); err != nil || !config.RootCAs.AppendCertsFromPEM(roots) {
			return nil, cmp.Or(err, errors.New("its tls_ca_file holds no certificate in PEM form"))
		}
	}
	if cert+key != "" {
		// One file may hold both. It is read for each connection, since certificates are renewed in place.
		load := func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return loadPair(cert, cmp.Or(key, cert)) }
		if _, err := load(nil); err != nil {
			return nil, err
		}
		config.GetClientCertificate = load
	}
	return config, nil
}

func loadPair(certFile, keyFile string) (*tls.Certificate, error) {
	cert, certErr := readPEM("tls_cert_file", certFile)
	key, keyErr := readPEM("tls_key_file", keyFile)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, fmt.Errorf("its tls_cert_file and tls_key_file are no pair: %w", err)
	}
	return &pair, nil
}

// margins is what editors and pasting leave before a line, and PEM does not allow.
var margins = regexp.MustCompile(`(?m)^[ \t\x{feff}]+`)

func readPEM(param, path string) ([]byte, error) {
	text, err := os.ReadFile(path)
	if pathErr := (*fs.PathError)(nil); errors.As(err, &pathErr) {
		// The path is left out, since it may be the key itself, pasted in by mistake.
		return nil, fmt.Errorf("its %s cannot be read: %w", param, pathErr.Err)
	}
	return margins.ReplaceAll(bytes.ReplaceAll(text, []byte("\r"), []byte("\n")), nil), err
}
