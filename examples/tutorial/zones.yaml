survive: [{by: site}]
