load_from:
  - python_module:
      module_name: reflection_assets.definitions
      location_name: reflection_assets
