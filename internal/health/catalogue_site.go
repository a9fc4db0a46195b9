package health

// siteChecks go by the site's configuration.
var siteChecks []Check
