"""How to start Firefox so that it talks to nothing but the test's server."""

_OFF = """
    app.normandy.enabled app.shield.optoutstudies.enabled app.update.auto
    browser.discovery.enabled browser.ipProtection.enabled browser.ml.enable browser.newtab.preload
    browser.newtabpage.activity-stream.telemetry browser.newtabpage.enabled browser.region.update.enabled
    browser.safebrowsing.blockedURIs.enabled browser.safebrowsing.downloads.enabled
    browser.safebrowsing.malware.enabled browser.safebrowsing.phishing.enabled browser.search.update
    browser.tabs.crashReporting.sendReport browser.topsites.contile.enabled browser.translations.enable
    datareporting.healthreport.uploadEnabled datareporting.policy.dataSubmissionEnabled
    datareporting.usage.uploadEnabled dom.push.connection.enabled extensions.blocklist.enabled
    extensions.getAddons.cache.enabled extensions.systemAddon.update.enabled extensions.update.enabled
    identity.fxaccounts.enabled media.gmp-manager.updateEnabled network.captive-portal-service.enabled
    network.connectivity-service.enabled network.prefetch-next toolkit.telemetry.enabled toolkit.telemetry.unified
"""
_NO_ADDRESS = """
    app.normandy.api_url browser.region.network.url browser.urlbar.merino.endpointURL geo.provider.network.url
    toolkit.telemetry.server
"""
PREFERENCES = {
    **dict.fromkeys(_OFF.split(), False),
    **dict.fromkeys(_NO_ADDRESS.split(), ""),
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    # One process for all pages, since starting one takes longer than most tests do.
    "fission.autostart": False,
    "dom.ipc.processCount": 1,
    "dom.ipc.keepProcessesAlive.web": 1,
    "dom.ipc.processPrelaunch.enabled": False,
}
# Firefox then exits rather than connect to another machine, and obeys `services.settings.server`.
ENVIRONMENT = {"MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1", "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}
