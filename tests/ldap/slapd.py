"""A real OpenLDAP server, unpacked from the distribution's packages without root, and federated into a realm."""

import subprocess

from tests.stack import programs
from tests.stack.names import free_port, unique
from tests.stack.process import Process
from tests.stack.waiting import eventually

BASE = "dc=example,dc=com"
ADMIN = f"cn=admin,{BASE}"
PASSWORD = "password"


def _install(prefix):
    (prefix / "lists/partial").mkdir(parents=True)
    options = [f"-oDir::State::Lists={prefix}/lists", f"-oDir::Cache={prefix}/cache", "-oDebug::NoLocking=1"]

    def run(*command):
        return subprocess.run(command, cwd=prefix, check=True, stdout=subprocess.PIPE, text=True).stdout

    run("apt-get", *options, "update")
    wanted = {"slapd", "ldap-utils"}
    # The libraries are fetched even if the machine has them, so that the cache outlives changes to the machine.
    needs = [line.split()[-1] for line in run("apt-cache", *options, "depends", "-i", *wanted).splitlines()]
    wanted |= {name for name in needs if name.startswith("lib") and not name.startswith(("libc6", "libperl"))}
    run("apt-get", *options, "download", *wanted)
    for package in prefix.glob("*.deb"):
        run("dpkg-deb", "--extract", package, prefix)
        package.unlink()


class Slapd(Process):
    def __init__(self, directory):
        self._prefix = prefix = programs._once("slapd", _install)
        self.url = f"ldap://127.0.0.1:{free_port()}"
        (directory / "data").mkdir(parents=True)
        schemas = [f"include {prefix}/etc/ldap/schema/{name}.schema" for name in ("core", "cosine", "inetorgperson")]
        settings = [f"modulepath {prefix}/usr/lib/ldap", "moduleload back_mdb", "database mdb", f"suffix {BASE}"]
        settings += [f"rootdn {ADMIN}", f"rootpw {PASSWORD}", f"directory {directory}/data"]
        (directory / "slapd.conf").write_text("\n".join([*schemas, *settings, ""]))
        libraries = ":".join(map(str, [*prefix.glob("usr/lib/*-linux-*"), *prefix.glob("lib/*-linux-*")]))
        command = [prefix / "usr/sbin/slapd", "-d", "0", "-f", directory / "slapd.conf", "-h", self.url]
        super().__init__(command, directory / "slapd", {"LD_LIBRARY_PATH": libraries})
        self.start()
        self._add(BASE, objectClass=["dcObject", "organization"], dc=["example"], o=["Example"])
        for unit in ("people", "groups"):
            self._add(f"ou={unit},{BASE}", objectClass=["organizationalUnit"], ou=[unit])

    def start(self):
        super().start()
        eventually(lambda: self._tool("ldapwhoami").returncode, 0)
        return self

    def user(self, name):
        self._add(_person(name), objectClass=["inetOrgPerson"], uid=[name], cn=[name], sn=["User"])

    def delete_user(self, name):
        self._change(_person(name), "delete")

    def group(self, name, members):
        self._add(_group(name), objectClass=["groupOfNames"], cn=[name], member=[*map(_person, members)])

    def leave(self, user, group):
        self._change(_group(group), "modify", "delete: member", f"member: {_person(user)}")

    def federate(self, realm, *, imports=True, mode="READ_ONLY"):
        """Adds the directory to the realm, read-only, and imports its groups. Returns the provider's id."""
        provider = _component(
            realm,
            "ldap",
            "org.keycloak.storage.UserStorageProvider",
            realm.admin("GET", "")["id"],
            {
                "vendor": "other",
                "editMode": "READ_ONLY",
                "importEnabled": str(imports).lower(),
                "connectionUrl": self.url,
                "bindDn": ADMIN,
                "bindCredential": PASSWORD,
                "usersDn": f"ou=people,{BASE}",
                "usernameLDAPAttribute": "uid",
                "rdnLDAPAttribute": "uid",
                "uuidLDAPAttribute": "entryUUID",
                "userObjectClasses": "inetOrgPerson",
            },
        )
        self.group_mapper = groups = mapper(
            realm,
            provider,
            "group-ldap-mapper",
            {
                "mode": mode,
                "groups.dn": f"ou=groups,{BASE}",
                "group.name.ldap.attribute": "cn",
                "group.object.classes": "groupOfNames",
                "membership.ldap.attribute": "member",
                "membership.attribute.type": "DN",
                "membership.user.ldap.attribute": "uid",
                "preserve.group.inheritance": "false",
                "user.roles.retrieve.strategy": "LOAD_GROUPS_BY_MEMBER_ATTRIBUTE",
            },
        )
        realm.admin("POST", f"/user-storage/{provider}/mappers/{groups}/sync", direction="fedToKeycloak")
        return provider

    def _add(self, name, **attributes):
        self._change(name, "add", *(f"{key}: {value}" for key, values in attributes.items() for value in values))

    def _change(self, name, kind, *lines):
        done = self._tool("ldapmodify", "\n".join([f"dn: {name}", f"changetype: {kind}", *lines, ""]))
        assert done.returncode == 0, done.stderr

    def _tool(self, name, text=""):
        command = [self._prefix / "usr/bin" / name, "-x", "-H", self.url, "-D", ADMIN, "-w", PASSWORD]
        return subprocess.run(command, input=text, env=self.env, capture_output=True, text=True)


def reconfigure(realm, component, settings):
    found = realm.admin("GET", f"/components/{component}")
    found["config"] |= {key: [value] for key, value in settings.items()}
    realm.admin("PUT", f"/components/{component}", found)


def mapper(realm, provider, kind, config):
    return _component(realm, kind, "org.keycloak.storage.ldap.mappers.LDAPStorageMapper", provider, config)


def _person(name):
    return f"uid={name},ou=people,{BASE}"


def _group(name):
    return f"cn={name},ou=groups,{BASE}"


def _component(realm, provider, kind, parent, config):
    body = {"name": unique(provider), "providerId": provider, "providerType": kind, "parentId": parent}
    return realm.admin("POST", "/components", body | {"config": {key: [value] for key, value in config.items()}})
