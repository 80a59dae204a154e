# pip adds mapkit itself, and checks these against the lower bounds in pyproject.toml.
name: mapkit
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - cryptography
  - dask-core
  - distributed
  - geopandas
  - holoviews
  - httpx
  - ipyevents
  - ipyleaflet
  - jupyterlab
  - leafmap
  - matplotlib-base
  - numba
  - papermill
  - py-opencv
  - pyarrow
  - pypdfium2
  - pytorch-cpu>=2.11
  - rioxarray
  - scikit-image
  - scikit-learn
  - segmentation-models-pytorch
  - timm
  - torchvision
  - trimesh
  - typer
  - pip
  - pip:
      - .
